// What each subcommand does. Each returns its exit status, or throws InputError or ServiceError.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/input/batch/batch_builder.h"
#include "cli/terminal/signals.h"
#include "coordinator/coordinator.h"
#include "gpu_worker/daemon/runner/options.h"
#include "verdict/rates/comparison.h"
#include "verdict/views/location.h"

namespace assay::cli {

enum ExitStatus { kAllPassed = 0, kNotAllPassed = 1, kBadInput = 2, kServiceFailed = 3 };

enum class ReportFormat { kText, kJson, kMarkdown, kHtml };

inline constexpr double kSecondsADay = 86400;

// Every flag of every subcommand.
struct Flags {
  // As they were typed after the subcommand.
  std::vector<std::string> words;
  // Of pairs.
  std::vector<std::string> paths;
  // Holds --server, --db and --policy, also for the commands that make a batch.
  Location source;
  std::string id;
  // Where verdicts are written. Each is a path, or empty.
  std::string json;
  std::string csv;
  std::string junit;
  std::string eval_results;
  std::string traces;

  std::string key;
  std::string check;
  std::string probe;
  std::string output;
  std::string card;
  std::string roles;
  // As they go in the file of tokens.
  std::vector<std::string> token_limits;
  std::optional<uint64_t> seed;
  int priority = 0;
  double card_gib = 0;
  double days = 0;
  double timeout_seconds = 0;
  int batches_listed = 20;
  bool wait = false;
  bool time = false;
  bool fail_fast = false;
  bool fresh = false;
  std::map<std::string, std::string> labels;
  InputOptions input;
  DiffOptions diff;
  ReportFormat format = ReportFormat::kText;
  coordinator::Options coordinator;
  worker::Options worker;
  // Set where self-checks are wired in, as `worker.self_check` is.
  coordinator::FleetWatcherMaker watch_fleet;
  std::function<std::string(const v1::Device&)> describe_self_checks;
};

// batch_commands.cc
int Audit(const Flags& flags, const Signals& signals);
int Submit(const Flags& flags, const Signals& signals);
int ShowResults(const Flags& flags, const Signals& signals);

// contract_command.cc
int ShowContract(const Flags& flags, const Signals& signals);

// reading_commands.cc
int ShowVerdict(const Flags& flags, const Signals& signals);
int WriteReport(const Flags& flags, const Signals& signals);

// diff_commands.cc
int Diff(const Flags& flags, const Signals& signals);
int ShowBatches(const Flags& flags, const Signals& signals);

// replay_command.cc
int Replay(const Flags& flags, const Signals& signals);

// service_commands.cc
int ServeCoordinator(const Flags& flags, const Signals& signals);
int ServeWorker(const Flags& flags, const Signals& signals);
int Cancel(const Flags& flags, const Signals& signals);
int ShowStatus(const Flags& flags, const Signals& signals);
int Prune(const Flags& flags, const Signals& signals);
int BackUp(const Flags& flags, const Signals& signals);
int MakeToken(const Flags& flags, const Signals& signals);

// private_service.cc
int ServeParent(const Flags& flags, const Signals& signals);

// mcp_command.cc
int ServeAgents(const Flags& flags, const Signals& signals);

// doctor_command.cc
int Doctor(const Flags& flags, const Signals& signals);

}  // namespace assay::cli
