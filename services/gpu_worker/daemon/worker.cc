#include "gpu_worker/daemon/worker.h"

#include <spdlog/spdlog.h>

#include <atomic>
#include <climits>
#include <cmath>
#include <deque>
#include <map>
#include <thread>

#include "base/errors.h"
#include "base/pause.h"
#include "base/text.h"
#include "base/tokens.h"
#include "gpu_worker/daemon/coordinator_link.h"
#include "gpu_worker/daemon/monitoring/monitoring_site.h"
#include "gpu_worker/daemon/runner/packages.h"
#include "gpu_worker/daemon/station.h"

namespace assay::worker {
namespace {

constexpr double kRetrySeconds = 1;
constexpr double kLongestHoldSeconds = 30;
// A worker that is draining does not wait for ever for a coordinator that is gone.
constexpr int kReportTriesWhileDraining = 60;

// Containers can share both a host's name and a process id.
std::string WorkerName() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  return fmt::format("{}:{}:{}", Printable(host.data()), getpid(), RandomToken(2));
}

struct Leased {
  v1::Job job;
  // Read before the job began, so that no later change to the files is taken as seen by it.
  std::string packages;
};

class Worker {
 public:
  Worker(const Endpoint& server, const Options& options, const Stops& stops, WorkerMetrics& metrics,
         Vitals& vitals)
      : link_(server),
        metrics_(metrics),
        vitals_(vitals),
        options_(options),
        drain_(stops.drain),
        interrupt_(stops.abort),
        runner_(options, stops.abort),
        packages_(runner_.readable()),
        on_abort_(stops.abort, [this] { Abort(); }) {
    // The first reading must show what the template imported, however late the first job comes.
    if (!options.is_private) packages_.ReadAgain();
    for (const Device& device : runner_.devices()) {
      const SelfCheck::Subject subject{device.name, device.features, metrics,
                                       WorkerMetrics::LabelsOf(stations_.size())};
      stations_.emplace_back(runner_, device, SparesFor(device), abort_.get_token(),
                             options.self_check ? options.self_check(subject) : nullptr);
    }
  }

  void Run() {
    std::vector<std::mutex> turns(stations_.size());
    {
      const std::jthread heart(
          [this](const std::stop_token& stop) { Guarded([&] { Beat(stop); }); });
      // They are stopped once the slots have drained.
      std::vector<std::jthread> checkers;
      std::vector<std::jthread> slots;
      for (size_t i = 0; i < turns.size(); ++i) {
        const Device& device = runner_.devices()[i];
        spdlog::info("{} slots on {}, in the {} sandbox", device.slots, device.name,
                     runner_.environment().sandbox());
        checkers.emplace_back([this, i](const std::stop_token& stop) {
          Guarded([&] { stations_[i].CheckItself(stop); });
        });
        for (int slot = 0; slot < device.slots; ++slot) {
          slots.emplace_back([this, i, &turn = turns[i], &kept = stations_[i].KeptBy(slot)] {
            Guarded([&] {
              std::optional<Leased> leased;
              while (leased || (leased = NextJob(stations_[i], kept, turn)))
                leased = Work(i, kept, leased->job, leased->packages);
            });
            kept.Dismiss();
          });
        }
      }
    }
    if (failure_) std::rethrow_exception(failure_);
    link_.TakeLeave(State());
  }

 private:
  // Two, so that one is warm while the other's successor starts. On a CPU there is nothing to wait
  // for.
  [[nodiscard]] size_t SparesFor(const Device& device) const {
    constexpr int kSlotsASpare = 4;
    return options_.is_private || device.card.empty() ? 0
                                                      : std::min(2, device.slots / kSlotsASpare);
  }

  // A thread's failure ends the worker.
  void Guarded(const std::function<void()>& work) {
    try {
      work();
    } catch (const Stopped&) {
      // The worker is ending already.
    } catch (const std::exception&) {
      {
        const std::lock_guard lock(mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      Abort();
    }
  }

  // Nobody would put a private service right, and its user would wait for ever.
  void GiveUpIfPrivate(const grpc::Status& status) const {
    const bool stuck =
        status.error_code() == grpc::RESOURCE_EXHAUSTED || status.error_code() == grpc::INTERNAL;
    if (options_.is_private && stuck) throw ServiceError(status.error_message());
  }

  [[nodiscard]] bool TakesJobs() const {
    return !drain_.stop_requested() && !abort_.stop_requested();
  }

  v1::LeaseRequest RequestFor(const Station& station, const KeptJudge& kept) {
    v1::LeaseRequest request;
    request.set_worker(name_);
    *request.mutable_abilities() = station.Describe();
    *request.mutable_environment() = runner_.environment();
    const Packages::Reading packages = packages_.Latest();
    request.mutable_environment()->set_packages(packages.digest);
    request.set_packages_age_seconds(packages.age_seconds);
    request.set_follows(kept.lease());
    return request;
  }

  // Gives the job back if the worker has stopped taking any since it asked.
  std::optional<Leased> Accept(const Station& station, const v1::LeaseRequest& request,
                               const v1::LeaseResponse& response) {
    if (!response.has_job()) return std::nullopt;
    heartbeat_seconds_ = response.heartbeat_seconds();
    if (TakesJobs() && station.Describe().trouble().empty())
      return Leased{response.job(), request.environment().packages()};
    link_.Release(response.job().lease());
    return std::nullopt;
  }

  // One slot of a device asks at a time, since each waiting call holds a thread of the
  // coordinator's.
  std::optional<Leased> NextJob(Station& station, const KeptJudge& kept, std::mutex& turn) {
    std::unique_lock lock(turn);
    while (TakesJobs()) {
      const bool ready = station.IsReady();
      const v1::LeaseRequest request = RequestFor(station, kept);
      v1::LeaseResponse response;
      if (!ready) {
        RequireADeviceIfPrivate();
        Pause(abort_.get_token(), kRetrySeconds);
      } else if (const grpc::Status status = link_.Lease(request, response, abort_.get_token());
                 !status.ok()) {
        GiveUpIfPrivate(status);
        Pause(abort_.get_token(), kRetrySeconds);
      } else if (response.read_packages_again()) {
        packages_.ReadAgain();
        continue;
      } else if (std::optional<Leased> leased = Accept(station, request, response)) {
        return leased;
      }
      lock.unlock();  // Ending a judge takes a while, in which a job may come.
      station.DismissKeptJudges();
      lock.lock();
    }
    return std::nullopt;
  }

  void RequireADeviceIfPrivate() const {
    const auto sick = [](const Station& station) { return !station.Describe().trouble().empty(); };
    if (options_.is_private && std::all_of(stations_.begin(), stations_.end(), sick))
      throw ServiceError("no device passes its self-test: " +
                         stations_.front().Describe().trouble());
  }

  // Returns the next job, if one came with the answer to its report.
  std::optional<Leased> Work(size_t device, KeptJudge& kept, const v1::Job& job,
                             const std::string& packages) {
    std::optional<Leased> next;
    Station& station = stations_[device];
    const std::stop_token stop = Hold(job.lease());
    metrics_.StartAttempt(device);
    AttemptEnd end = AttemptEnd::kLost;
    try {
      v1::ReportRequest report;
      report.set_lease(job.lease());
      *report.mutable_verdict() = station.Audit(job, kept, stop);
      report.mutable_verdict()->mutable_environment()->set_packages(packages);
      *report.mutable_abilities() = station.Describe();
      metrics_.CountStages(report.verdict().stages());
      spdlog::info("audited {:?} in {:.1f} s", job.pair().id(), report.verdict().seconds());
      // Gives a crowded card time to clear, and keeps a sick worker from using up the queue's
      // attempts.
      const bool failed = report.verdict().halt().outcome() == v1::OUTCOME_ERROR;
      failures_in_a_row_ = failed ? failures_in_a_row_ + 1 : 0;
      if (failed) Pause(stop, std::min(kLongestHoldSeconds, std::exp2(failures_in_a_row_.load())));
      if (!failed && TakesJobs() && station.IsReadyAtOnce())
        *report.mutable_next() = RequestFor(station, kept);
      if (const std::optional<v1::ReportResponse> answer = Deliver(report, stop)) {
        end = failed ? AttemptEnd::kError : AttemptEnd::kReported;
        next = Accept(station, report.next(), answer->next());
      }
    } catch (const Stopped&) {
      spdlog::info("dropped {:?}", job.pair().id());
      // If the worker itself has failed, this job may be why, and must pay with an attempt.
      if (interrupt_.stop_requested()) {
        link_.Release(job.lease());
        end = AttemptEnd::kReleased;
      }
    }
    metrics_.EndAttempt(device, end);
    const std::lock_guard lock(mutex_);
    held_.erase(job.lease());
    return next;
  }

  // Returns nothing if the report was not recorded.
  std::optional<v1::ReportResponse> Deliver(v1::ReportRequest& report,
                                            const std::stop_token& stop) {
    for (int tries_while_draining = 0;;) {
      v1::ReportResponse response;
      // Not `stop`: a heartbeat finds the lease gone as soon as the report is recorded.
      const grpc::Status status = link_.Report(report, response, abort_.get_token());
      if (status.ok()) return response;
      if (stop.stop_requested()) throw Stopped();
      GiveUpIfPrivate(status);
      const bool refused = status.error_code() == grpc::FAILED_PRECONDITION ||
                           status.error_code() == grpc::INVALID_ARGUMENT;
      if (refused ||
          (drain_.stop_requested() && ++tries_while_draining == kReportTriesWhileDraining)) {
        spdlog::warn("a report was not recorded: {}", status.error_message());
        return std::nullopt;
      }
      report.clear_next();  // It may be what failed, and will be out of date.
      Pause(stop, kRetrySeconds);
    }
  }

  std::stop_token Hold(const std::string& lease) {
    const std::lock_guard lock(mutex_);
    std::stop_source& source = held_[lease];
    if (abort_.stop_requested()) source.request_stop();
    return source.get_token();
  }

  [[nodiscard]] v1::HeartbeatRequest State() const {
    v1::HeartbeatRequest state;
    state.set_worker(name_);
    state.set_draining(drain_.stop_requested());
    for (const Station& station : stations_) *state.add_devices() = station.Describe();
    return state;
  }

  // Beats when it is due, and at once when the worker's state changes. Between beats it restores
  // the connection that all threads share.
  void Beat(const std::stop_token& stop) {
    constexpr double kTickSeconds = 0.1;
    std::string told;
    double waited = 0;
    do {
      // A worker that has to abort and cannot is stuck too.
      if (!abort_.stop_requested()) vitals_.Beat(Vitals::Clock::now());
      v1::HeartbeatRequest request = State();
      const std::string state = request.SerializeAsString();
      waited += kTickSeconds;
      if (std::exchange(told, state) == state && waited < heartbeat_seconds_) continue;
      waited = 0;
      metrics_.SetState(request);
      vitals_.SetState(request);
      std::unique_lock lock(mutex_);
      for (const auto& held : held_) request.add_leases(held.first);
      lock.unlock();
      v1::HeartbeatResponse response;
      const bool answered = link_.Heartbeat(request, response, stop).ok();
      metrics_.SetConnected(answered);
      vitals_.SetConnected(answered);
      if (!answered) continue;
      heartbeat_seconds_ = response.heartbeat_seconds();
      lock.lock();
      for (const std::string& lease : response.lapsed()) {
        if (held_.contains(lease)) held_[lease].request_stop();
      }
    } while (link_.connection().PauseAndReconnect(stop, kTickSeconds));
  }

  void Abort() {
    abort_.request_stop();
    const std::lock_guard lock(mutex_);
    for (auto& held : held_) held.second.request_stop();
  }

  const std::string name_ = WorkerName();
  CoordinatorLink link_;
  WorkerMetrics& metrics_;
  Vitals& vitals_;
  const Options options_;
  const std::stop_token drain_;
  const std::stop_token interrupt_;
  Runner runner_;
  Packages packages_;
  std::stop_source abort_;
  std::deque<Station> stations_;
  std::atomic<int> failures_in_a_row_ = 0;
  std::atomic<double> heartbeat_seconds_ = 1;

  std::mutex mutex_;
  std::map<std::string, std::stop_source> held_;
  std::exception_ptr failure_;

  const std::stop_callback<std::function<void()>> on_abort_;
};

}  // namespace

void RunWorker(const Endpoint& server, const Options& options, const Stops& stops) {
  WorkerMetrics metrics;
  Vitals vitals;
  // First, so that probes are answered through a start that can take minutes.
  std::optional<HttpServer> http;
  if (!options.http.empty()) {
    http.emplace(options.http, MonitoringSite(metrics, vitals));
    spdlog::info("metrics on http://{}/metrics", http->address());
  }
  try {
    Worker(server, options, stops, metrics, vitals).Run();
  } catch (const Stopped&) {
    spdlog::info("stopped before the first job");
  }
}

}  // namespace assay::worker
