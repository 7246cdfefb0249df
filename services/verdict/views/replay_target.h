// Chooses what `assay replay` runs again.
#pragma once

#include <string>

#include "assay/v1/audit_service.pb.h"

namespace assay {

struct ReplayTarget {
  v1::Replay replay;
  // Points into the verdict. Null for a candidate that failed before any check.
  const v1::Finding* finding = nullptr;
};

// Of the failing findings that `check` and `probe` admit, the one that decides the verdict, else
// one that binds, else the first. An empty name admits all, and a probe's may leave out its check.
// Throws InputError with the cause if there is nothing to replay.
ReplayTarget ChooseReplay(const v1::Verdict& verdict, const std::string& check,
                          const std::string& probe);

bool CanReplay(const v1::Verdict& verdict);

// A name in the current folder, such as "replay_relu_7.py", whatever the id holds.
std::string ScriptNameFor(const std::string& id);

}  // namespace assay
