#include "gpu_worker/daemon/worker.h"

#include <grpcpp/channel.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <climits>
#include <cmath>
#include <map>
#include <thread>

#include "assay/v1/worker_service.grpc.pb.h"
#include "common/pause.h"
#include "common/transport.h"
#include "gpu_worker/daemon/attempt.h"

namespace assay::worker {
namespace {

constexpr int kCallSeconds = 30;
constexpr double kRetrySeconds = 1;
constexpr double kLongestHoldSeconds = 30;
// A worker that is draining does not wait for ever for a coordinator that is gone.
constexpr int kReportTriesWhileDraining = 10;

std::string WorkerName() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  return fmt::format("{}:{}", host.data(), getpid());
}

class Worker {
 public:
  Worker(const std::string& server, const Options& options, const Stops& stops)
      : server_(server),
        stub_(v1::WorkerService::NewStub(Dial(server))),
        drain_(stops.drain),
        runner_(options, stops.abort),
        on_abort_(stops.abort, [this] { Abort(); }) {}

  void Run() {
    std::vector<std::mutex> turns(runner_.devices().size());
    std::vector<DeviceShare> shares(turns.size());
    {
      const std::jthread heart([this](const std::stop_token& stop) { Beat(stop); });
      std::vector<std::jthread> slots;
      for (size_t i = 0; i < turns.size(); ++i) {
        const Device& device = runner_.devices()[i];
        spdlog::info("{} slots on {}, in the {} sandbox", device.slots, device.name,
                     runner_.environment().sandbox());
        for (int slot = 0; slot < device.slots; ++slot) {
          slots.emplace_back([this, &device, &turn = turns[i], &share = shares[i]] {
            RunSlot(device, share, turn);
          });
        }
      }
    }
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  template <typename Request, typename Response>
  grpc::Status Call(grpc::Status (v1::WorkerService::Stub::*method)(grpc::ClientContext*,
                                                                    const Request&, Response*),
                    const Request& request, Response& response, const std::stop_token& stop) {
    grpc::ClientContext context;
    context.set_deadline(InSeconds(kCallSeconds));
    const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
    grpc::Status status = (*stub_.*method)(&context, request, &response);
    const bool answered = status.ok() || status.error_code() == grpc::FAILED_PRECONDITION;
    if (!stop.stop_requested() && in_touch_.exchange(answered) != answered) {
      if (answered) {
        spdlog::info("the coordinator at {} answers again", server_);
      } else {
        spdlog::warn("the coordinator at {} does not answer, and will be tried again: {}", server_,
                     status.error_message());
      }
    }
    return status;
  }

  void RunSlot(const Device& device, DeviceShare& share, std::mutex& turn) {
    try {
      while (const std::optional<v1::Job> job = NextJob(device, share, turn))
        Work(device, share, *job);
    } catch (const std::exception&) {
      {
        const std::lock_guard lock(mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      Abort();
    }
  }

  // One slot of a device asks at a time, since each waiting call holds a thread of the
  // coordinator's.
  std::optional<v1::Job> NextJob(const Device& device, DeviceShare& share, std::mutex& turn) {
    const std::lock_guard lock(turn);
    v1::LeaseRequest request;
    request.set_worker(WorkerName());
    request.set_device(device.name);
    while (!drain_.stop_requested() && !abort_.stop_requested()) {
      runner_.RequireAlive();
      if (!share.AwaitOpen(abort_.get_token()) || drain_.stop_requested()) break;
      v1::LeaseResponse response;
      if (!Call(&v1::WorkerService::Stub::Lease, request, response, abort_.get_token()).ok()) {
        Pause(abort_.get_token(), kRetrySeconds);
      } else if (response.has_job()) {
        heartbeat_seconds_ = response.heartbeat_seconds();
        return response.job();
      }
    }
    return std::nullopt;
  }

  void Work(const Device& device, DeviceShare& share, const v1::Job& job) {
    const std::stop_token stop = Hold(job.lease());
    try {
      v1::ReportRequest report;
      report.set_lease(job.lease());
      *report.mutable_verdict() = Attempt(runner_, device, share, job, stop);
      spdlog::info("audited {:?} in {:.1f} s", job.pair().id(), report.verdict().seconds());
      // Gives a crowded card time to clear, and keeps a sick worker from using up the queue's
      // attempts.
      const bool failed = report.verdict().halt().outcome() == v1::OUTCOME_ERROR;
      failures_in_a_row_ = failed ? failures_in_a_row_ + 1 : 0;
      if (failed) Pause(stop, std::min(kLongestHoldSeconds, std::exp2(failures_in_a_row_.load())));
      Deliver(report, stop);
    } catch (const Stopped&) {
      spdlog::info("dropped {:?}", job.pair().id());
    }
    const std::lock_guard lock(mutex_);
    held_.erase(job.lease());
  }

  void Deliver(const v1::ReportRequest& report, const std::stop_token& stop) {
    for (int tries = 1;; ++tries) {
      v1::ReportResponse response;
      const grpc::Status status = Call(&v1::WorkerService::Stub::Report, report, response, stop);
      if (status.ok() || stop.stop_requested()) return;
      const bool refused = status.error_code() == grpc::FAILED_PRECONDITION ||
                           status.error_code() == grpc::INVALID_ARGUMENT;
      if (refused || (drain_.stop_requested() && tries >= kReportTriesWhileDraining)) {
        return spdlog::warn("a report was not recorded: {}", status.error_message());
      }
      Pause(stop, kRetrySeconds);
    }
  }

  std::stop_token Hold(const std::string& lease) {
    const std::lock_guard lock(mutex_);
    std::stop_source& source = held_[lease];
    if (abort_.stop_requested()) source.request_stop();
    return source.get_token();
  }

  void Beat(const std::stop_token& stop) {
    constexpr double kTickSeconds = 0.1;  // The interval can change with any lease.
    for (double waited = 0; Pause(stop, kTickSeconds);) {
      waited += kTickSeconds;
      if (waited < heartbeat_seconds_) continue;
      waited = 0;
      v1::HeartbeatRequest request;
      std::unique_lock lock(mutex_);
      for (const auto& held : held_) request.add_leases(held.first);
      lock.unlock();
      v1::HeartbeatResponse response;
      if (request.leases().empty() ||
          !Call(&v1::WorkerService::Stub::Heartbeat, request, response, stop).ok())
        continue;
      lock.lock();
      for (const std::string& lease : response.lapsed()) {
        if (held_.contains(lease)) held_[lease].request_stop();
      }
    }
  }

  void Abort() {
    abort_.request_stop();
    const std::lock_guard lock(mutex_);
    for (auto& held : held_) held.second.request_stop();
  }

  const std::string server_;
  const std::unique_ptr<v1::WorkerService::Stub> stub_;
  const std::stop_token drain_;
  Runner runner_;
  std::stop_source abort_;
  std::atomic<bool> in_touch_ = true;
  std::atomic<int> failures_in_a_row_ = 0;
  std::atomic<double> heartbeat_seconds_ = 1;

  std::mutex mutex_;
  std::map<std::string, std::stop_source> held_;
  std::exception_ptr failure_;

  const std::stop_callback<std::function<void()>> on_abort_;
};

}  // namespace

void RunWorker(const std::string& server, const Options& options, const Stops& stops) {
  try {
    Worker(server, options, stops).Run();
  } catch (const Stopped&) {
    spdlog::info("stopped before the first job");
  }
}

}  // namespace assay::worker
