// Answers a pair with the verdict of an earlier job that had the same one.
//
// A task's code runs in the judge and could forge evidence, but only on its own text: the key is
// made of the digests that the coordinator took, and of what the worker says outside the sandboxes.
#pragma once

#include <optional>
#include <string>

#include "store/jobs.h"

namespace assay::coordinator {

// The key to store with a decided verdict, or nothing if it may not answer for another job.
std::optional<std::string> ReuseKeyOf(const v1::Verdict& verdict, const store::JobFacts& facts,
                                      const v1::Settings& settings);

// Whether a worker that read its packages at that time must read them again before it gets the job:
// it never has, or a stored verdict may answer the job and the reading is older than its batch.
// Call it only inside Database::Read or Write.
bool NeedsNewerPackages(store::Database& database, const store::JobFacts& facts,
                        const v1::Settings& settings, double read_at);

// The newest evidence that would do for this job on this device, with `reused_from` set and without
// the original's times. Call it only inside Database::Read or Write.
std::optional<v1::Verdict> FindReusable(store::Database& database, const store::JobFacts& facts,
                                        const v1::Settings& settings, const std::string& device,
                                        const v1::Environment& environment);

}  // namespace assay::coordinator
