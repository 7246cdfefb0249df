// What each subcommand does. Each returns its exit status, or throws InputError or ServiceError.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/signals.h"
#include "coordinator/coordinator.h"
#include "gpu_worker/daemon/options.h"

namespace assay::cli {

enum ExitStatus { kAllPassed = 0, kNotAllPassed = 1, kBadInput = 2, kServiceFailed = 3 };

// Every flag of every subcommand.
struct Flags {
  std::vector<std::string> paths;
  std::string batch_id;
  std::string server;
  std::string json;
  std::string policy;
  std::string key;
  std::optional<uint64_t> seed;
  double timeout_seconds = 0;
  bool wait = false;
  coordinator::Options coordinator;
  worker::Options worker;
};

int Audit(const Flags& flags, const Signals& signals);
int Submit(const Flags& flags, const Signals& signals);
int ShowResults(const Flags& flags, const Signals& signals);
int ServeCoordinator(const Flags& flags, const Signals& signals);
int ServeWorker(const Flags& flags, const Signals& signals);

}  // namespace assay::cli
