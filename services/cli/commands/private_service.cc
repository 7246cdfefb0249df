// Finds a command a service to submit to.
#include "cli/commands/batch_run.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <future>

#include "base/errors.h"
#include "base/files/descriptor.h"
#include "coordinator/coordinator.h"
#include "gpu_worker/daemon/worker.h"
#include "gpu_worker/sandbox/host/scratch.h"

namespace assay::cli {
namespace {

// A coordinator and a worker of our own, on a socket that only this user can reach.
class PrivateService {
 public:
  PrivateService(const Flags& flags, const std::stop_token& interrupt)
      : address_("unix:/proc/self/fd/" + std::to_string(open_folder_.get()) + "/socket"),
        coordinator_(
            coordinator::Start({.database = flags.source.database.empty()
                                                ? folder_.path() / "assay.db"
                                                : std::filesystem::path(flags.source.database),
                                .listen = address_,
                                // The folder's mode keeps others out.
                                .allow_unauthenticated = true,
                                .resume_earlier_jobs = false})),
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
  void Work(worker::Options options) {
    options.is_private = true;
    try {
      worker::RunWorker({address_}, options, {.abort = stop()});
    } catch (...) {
      stop_.request_stop();
      throw;
    }
  }

  sandbox::Scratch folder_;
  // Gives the socket a short path, however deep the folder is: 107 bytes is the most.
  wire::Descriptor open_folder_{
      wire::Checked(open(folder_.path().c_str(), O_PATH | O_CLOEXEC), "open")};
  std::string address_;
  coordinator::Running coordinator_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_interrupt_;
  std::future<void> worker_;
};

}  // namespace

void WithService(const Flags& flags, const std::stop_token& interrupt, const UseService& use) {
  if (!flags.source.server.empty()) return use(flags.source.endpoint(), interrupt);
  spdlog::set_level(std::max(spdlog::get_level(), spdlog::level::warn));
  PrivateService service(flags, interrupt);
  try {
    use({service.address()}, service.stop());
  } catch (const ServiceError&) {
    service.Close();
    throw;
  }
}

}  // namespace assay::cli
