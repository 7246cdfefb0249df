#include "cli/commands.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <fstream>
#include <future>
#include <iostream>

#include "cli/batch_files.h"
#include "cli/client.h"
#include "cli/policy_file.h"
#include "cli/progress_bar.h"
#include "cli/summary.h"
#include "cli/terminal.h"
#include "cli/verdict_json.h"
#include "common/bounds.h"
#include "common/errors.h"
#include "common/pause.h"
#include "common/tokens.h"
#include "gpu_worker/daemon/worker.h"
#include "gpu_worker/sandbox/scratch.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStandardOutput = "-";
constexpr size_t kKeyBytes = 16;

// A coordinator and a worker of our own, on a socket that only this user can reach.
class PrivateService {
 public:
  PrivateService(const Flags& flags, const std::stop_token& interrupt)
      : address_("unix:/proc/self/fd/" + std::to_string(open_folder_.get()) + "/socket"),
        coordinator_({.database = flags.coordinator.database.empty() ? folder_.path() / "assay.db"
                                                                     : flags.coordinator.database,
                      .listen = address_,
                      .resume_earlier_jobs = false}),
        on_interrupt_(interrupt, [this] { stop_.request_stop(); }),
        worker_(std::async(std::launch::async, [this, &flags] { Work(flags.worker); })) {}
  PrivateService(const PrivateService&) = delete;
  PrivateService& operator=(const PrivateService&) = delete;
  ~PrivateService() { stop_.request_stop(); }

  [[nodiscard]] const std::string& address() const { return address_; }
  // Stops if the user interrupts or the worker gives up.
  [[nodiscard]] std::stop_token stop() const { return stop_.get_token(); }

  // Throws what made the worker give up, if it did.
  void Close() {
    stop_.request_stop();
    worker_.get();
  }

 private:
  void Work(const worker::Options& options) {
    try {
      worker::RunWorker(address_, options, {.abort = stop()});
    } catch (...) {
      stop_.request_stop();
      throw;
    }
  }

  sandbox::Scratch folder_;
  // Gives the socket a short path, however deep the folder is: 107 bytes is the most.
  ipc::Descriptor open_folder_{
      ipc::Checked(open(folder_.path().c_str(), O_PATH | O_CLOEXEC), "open")};
  std::string address_;
  coordinator::Coordinator coordinator_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_interrupt_;
  std::future<void> worker_;
};

v1::SubmitBatchRequest::Header HeaderFor(const Flags& flags) {
  v1::SubmitBatchRequest::Header header;
  header.set_key(flags.key.empty() ? RandomToken(kKeyBytes) : flags.key);
  v1::Settings& settings = *header.mutable_settings();
  if (flags.seed) settings.set_seed(*flags.seed);
  settings.set_timeout_seconds(flags.timeout_seconds);
  if (!flags.policy.empty()) *settings.mutable_policy() = ReadPolicy(flags.policy);
  RequireWithinBounds(header);
  return header;
}

// Finds out before the work, not after it, and changes nothing.
void RequireJsonWritable(const Flags& flags) {
  if (flags.json.empty() || flags.json == kStandardOutput) return;
  std::vector<std::string> precious = flags.paths;
  precious.insert(precious.end(), {flags.coordinator.database, flags.policy});
  std::error_code ignored;
  for (const std::string& other : precious) {
    if (other == flags.json || fs::equivalent(other, flags.json, ignored))
      throw InputError("--json would overwrite " + other);
  }
  if (fs::is_directory(flags.json, ignored))
    throw InputError("cannot write " + flags.json + ": it is a folder");
  const fs::path target = fs::exists(flags.json, ignored) ? fs::path(flags.json)
                                                          : fs::absolute(flags.json).parent_path();
  if (access(target.c_str(), W_OK) != 0) {
    throw InputError("cannot write " + flags.json + ": " + std::generic_category().message(errno));
  }
}

void Present(const Flags& flags, const Results& results) {
  const bool piped = flags.json == kStandardOutput;
  const bool colour =
      IsInteractive(piped ? STDERR_FILENO : STDOUT_FILENO) && std::getenv("NO_COLOR") == nullptr;
  (piped ? std::cerr : std::cout) << Summarize(results, colour) << std::flush;
  if (flags.json.empty()) return;
  std::ofstream file;
  if (!piped) file.open(flags.json);
  std::ostream& json = piped ? std::cout : file;
  for (const auto& entry : results.by_position) json << AsJsonLine(entry.second) << '\n';
  if (!json.flush())
    throw ServiceError("cannot write " + flags.json + ": " +
                       std::generic_category().message(errno));
}

int StatusOf(const Results& results) {
  bool all_passed = std::ssize(results.by_position) == results.total;
  for (const auto& entry : results.by_position) {
    if (entry.second.outcome() == v1::OUTCOME_ERROR) return kServiceFailed;
    all_passed &= entry.second.outcome() == v1::OUTCOME_PASS;
  }
  return all_passed ? kAllPassed : kNotAllPassed;
}

int Collect(Client& client, const v1::StreamResultsRequest& request, const Flags& flags) {
  Results results;
  try {
    std::optional<ProgressBar> progress;
    if (request.wait()) progress.emplace();
    client.Fetch(request, results, [&] {
      if (progress) progress->Update(std::ssize(results.by_position), results.total);
    });
  } catch (const ServiceError&) {
    if (!results.by_position.empty()) Present(flags, results);  // What was paid for is kept.
    throw;
  }
  Present(flags, results);
  return StatusOf(results);
}

}  // namespace

int Audit(const Flags& flags, const Signals& signals) {
  const v1::SubmitBatchRequest::Header header = HeaderFor(flags);
  const std::vector<v1::Pair> pairs = ReadPairs(flags.paths);
  RequireJsonWritable(flags);
  const auto audit = [&](const std::string& server, const std::stop_token& stop) {
    Client client(server, stop);
    v1::StreamResultsRequest request;
    request.set_batch_id(client.Submit(header, pairs));
    request.set_wait(true);
    if (!flags.server.empty()) std::cerr << "Submitted as batch " << request.batch_id() << ".\n";
    return Collect(client, request, flags);
  };
  if (!flags.server.empty()) return audit(flags.server, signals.any());

  spdlog::set_level(std::max(spdlog::get_level(), spdlog::level::warn));
  PrivateService service(flags, signals.any());
  try {
    return audit(service.address(), service.stop());
  } catch (const ServiceError&) {
    service.Close();
    throw;
  }
}

int Submit(const Flags& flags, const Signals& signals) {
  const v1::SubmitBatchRequest::Header header = HeaderFor(flags);
  const std::vector<v1::Pair> pairs = ReadPairs(flags.paths);
  const std::string batch_id = Client(flags.server, signals.any()).Submit(header, pairs);
  std::cout << "Submitted " << pairs.size() << (pairs.size() == 1 ? " kernel" : " kernels")
            << " as batch\n"
            << batch_id << '\n';
  return kAllPassed;
}

int ShowResults(const Flags& flags, const Signals& signals) {
  v1::StreamResultsRequest request;
  request.set_batch_id(flags.batch_id);
  request.set_wait(flags.wait);
  if (!flags.policy.empty()) *request.mutable_policy() = ReadPolicy(flags.policy);
  RequireJsonWritable(flags);
  Client client(flags.server, signals.any());
  return Collect(client, request, flags);
}

int ServeCoordinator(const Flags& flags, const Signals& signals) {
  const coordinator::Coordinator coordinator(flags.coordinator);
  while (Pause(signals.any(), kMaxTimeoutSeconds)) {
  }
  spdlog::info("stopping");
  return kAllPassed;
}

int ServeWorker(const Flags& flags, const Signals& signals) {
  worker::RunWorker(flags.server, flags.worker,
                    {.drain = signals.any(), .abort = signals.urgent()});
  return kAllPassed;
}

}  // namespace assay::cli
