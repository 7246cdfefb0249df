// Finds a command, or the Python package, a service to submit to.
#include "cli/commands/batch_run.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <poll.h>
#include <spdlog/spdlog.h>

#include <future>

#include "base/errors.h"
#include "base/files/descriptor.h"
#include "cli/files/output_file.h"
#include "coordinator/coordinator.h"
#include "gpu_worker/daemon/worker.h"
#include "gpu_worker/sandbox/host/scratch.h"

namespace assay::cli {

void WithService(const Flags& flags, const std::stop_token& interrupt, const UseService& use) {
  if (!flags.source.server.empty()) return use(flags.source.endpoint(), interrupt);
  spdlog::set_level(std::max(spdlog::get_level(), spdlog::level::warn));
  const sandbox::Scratch folder;
  // Gives the socket a short path, however deep the folder is: 107 bytes is the most.
  const wire::Descriptor place(
      wire::Checked(open(folder.path().c_str(), O_PATH | O_CLOEXEC), "open"));
  const std::string address = fmt::format("unix:/proc/self/fd/{}/socket", place.get());
  const std::filesystem::path named = flags.source.database;
  const coordinator::Running running =
      coordinator::Start({.database = named.empty() ? folder.path() / "assay.db" : named,
                          .listen = address,
                          // The folder's mode keeps others out.
                          .allow_unauthenticated = true,
                          .resume_earlier_jobs = false});
  // Stops if the user interrupts or the worker gives up.
  std::stop_source stop;
  const auto end = [&stop] { stop.request_stop(); };
  const std::stop_callback on_interrupt(interrupt, end);
  std::future<void> work = std::async(std::launch::async, [&, options = flags.worker]() mutable {
    const absl::Cleanup on_giving_up = end;
    options.is_private = true;
    worker::RunWorker({address}, options, {.abort = stop.get_token()});
  });
  const absl::Cleanup on_leaving = end;
  try {
    use({address}, stop.get_token());
  } catch (const ServiceError&) {
    end();
    work.get();  // Throws what made the worker give up, if it did.
    throw;
  }
}

int ServeParent(const Flags& flags, const Signals& signals) {
  constexpr int kStopLatencyMilliseconds = 100;
  const sandbox::Scratch shelf;
  Flags service = flags;
  service.worker.libraries.push_back(shelf.path());
  WithService(service, signals.any(), [&](const Endpoint& server, const std::stop_token& stop) {
    const std::string socket = server.address.substr(server.address.find('/'));
    Print(fmt::format("{}\n{}\n", std::filesystem::canonical(socket).string(),
                      shelf.path().string()));
    // The pipe closes however the parent ends.
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    while (poll(&input, 1, kStopLatencyMilliseconds) <= 0) {
      if (stop.stop_requested()) throw ServiceError("the service was stopped");
    }
  });
  return kAllPassed;
}

}  // namespace assay::cli
