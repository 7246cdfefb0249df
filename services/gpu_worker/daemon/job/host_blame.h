// Keeps what the host did from counting against a candidate or a task.
#pragma once

#include <filesystem>
#include <string>

#include "assay/v1/verdict.pb.h"

namespace assay::worker {

// Replaces all evidence with a halt whose outcome is ERROR, so that the job is tried again.
void DiscardEvidence(v1::Verdict& verdict, const std::string& why);

// Discards a verdict that holds anything against the pair, if there was `trouble` while it ran or
// the host shows some now. Any finding may be its effect: a candidate whose build fails may fall
// back to other code. `folder` holds the sandboxes' scratch folders.
void DiscardIfHostIsToBlame(v1::Verdict& verdict, std::string trouble,
                            const std::filesystem::path& folder);

// For an audit that has used up its budget. The stages lack the call that was cut short.
bool IsCandidateToBlameForTime(const v1::Stages& stages, double budget_seconds);

}  // namespace assay::worker
