#include "load/simulated_fleet.h"

#include <grpcpp/alarm.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <list>

#include "assay/v1/worker_service.grpc.pb.h"

namespace assay::load {
namespace {

constexpr double kRetrySeconds = 0.02;
// As in a real worker.
constexpr int kMostJobsOfAJudge = 64;

std::chrono::system_clock::time_point After(double seconds) {
  return std::chrono::system_clock::now() + std::chrono::microseconds(std::lround(seconds * 1e6));
}

// What the workers have in common.
struct Shift {
  const FleetOptions& options;
  grpc::CompletionQueue events;
  // Serialised ReportRequests without a lease, which take turns.
  std::vector<grpc::Slice> reports;
  size_t jobs = 0;
};

// At any time it has one call or one pause under way, whose tag it is.
class SimulatedWorker {
 public:
  SimulatedWorker(Shift& shift, int number, const v1::Environment& environment)
      : shift_(shift), connection_(shift.options.server), stub_(connection_.channel()) {
    v1::LeaseRequest ask;
    ask.set_worker(fmt::format("simulated-{}-{}", getpid(), number));
    ask.mutable_abilities()->set_name("simulated");
    *ask.mutable_environment() = environment;
    ask_ = grpc::Slice(ask.SerializeAsString());
    v1::ReportRequest report;
    *report.mutable_abilities() = ask.abilities();
    *report.mutable_next() = ask;
    ask_in_report_ = grpc::Slice(report.SerializeAsString());
    heartbeat_.set_worker(ask.worker());
    *heartbeat_.add_devices() = ask.abilities();
    Lease();
  }

  void GoOn() { std::exchange(next_, nullptr)(); }
  void Cancel() {
    context_->TryCancel();
    if (alarm_) alarm_->Cancel();
  }

 private:
  void Call(const std::string& method, const std::vector<grpc::Slice>& request,
            const std::function<void()>& then) {
    call_.reset();
    context_ = std::make_unique<grpc::ClientContext>();
    context_->set_wait_for_ready(true);
    if (!shift_.options.server.credentials.token.empty()) connection_.Sign(*context_);
    response_.Clear();
    call_ = stub_.PrepareUnaryCall(context_.get(), "/assay.v1.WorkerService/" + method,
                                   {request.data(), request.size()}, &shift_.events);
    call_->StartCall();
    call_->Finish(&response_, &status_, this);
    next_ = [=, this] {
      if (status_.ok() || status_.error_code() == grpc::FAILED_PRECONDITION) return then();
      if (status_.error_code() == grpc::RESOURCE_EXHAUSTED) Tell(kNoRoom);
      Wait(kRetrySeconds, [=, this] { Call(method, request, then); });
    };
  }

  void Wait(double seconds, const std::function<void()>& then) {
    if (seconds == 0) return then();
    alarm_.emplace().Set(&shift_.events, After(seconds), this);
    next_ = then;
  }

  void Tell(const std::string& word) const {
    if (shift_.options.tell) shift_.options.tell(word);
  }

  void Lease() {
    Call("Lease", {ask_}, [this] {
      v1::LeaseResponse leased;
      (void)grpc::SerializationTraits<v1::LeaseResponse>::Deserialize(&response_, &leased);
      WorkOn(leased);
    });
  }

  void WorkOn(const v1::LeaseResponse& leased) {
    if (!leased.has_job()) return Lease();
    lease_ = leased.job().lease();
    const bool keeps_judge = shift_.options.keep_judges && leased.job().more_of_task();
    jobs_of_judge_ = keeps_judge ? (jobs_of_judge_ + 1) % kMostJobsOfAJudge : 0;
    const auto work = [this] { Wait(shift_.options.job_seconds, [this] { Report(); }); };
    if (After(0) < beat_due_) return work();
    beat_due_ = After(leased.heartbeat_seconds());
    heartbeat_.clear_leases();
    heartbeat_.add_leases(lease_);
    Call("Heartbeat", {grpc::Slice(heartbeat_.SerializeAsString())}, work);
  }

  // Messages in a row are read as one with the fields of all.
  void Report() {
    v1::ReportRequest head;
    head.set_lease(lease_);
    if (jobs_of_judge_ > 0) head.mutable_next()->set_follows(lease_);
    if (shift_.options.tell) head.mutable_verdict()->add_notes(lease_);
    const grpc::Slice& evidence = shift_.reports[shift_.jobs++ % shift_.reports.size()];
    Call("Report", {grpc::Slice(head.SerializeAsString()), evidence, ask_in_report_}, [this] {
      if (!status_.ok()) return Lease();
      Tell(lease_);
      v1::ReportResponse answer;
      (void)grpc::SerializationTraits<v1::ReportResponse>::Deserialize(&response_, &answer);
      WorkOn(answer.next());
    });
  }

  Shift& shift_;
  Connection connection_;
  grpc::GenericStub stub_;
  grpc::Slice ask_;
  grpc::Slice ask_in_report_;
  v1::HeartbeatRequest heartbeat_;
  std::chrono::system_clock::time_point beat_due_;
  std::string lease_;
  // 0 if its judge ends with this job.
  int jobs_of_judge_ = 0;
  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> call_;
  grpc::ByteBuffer response_;
  grpc::Status status_;
  std::optional<grpc::Alarm> alarm_;
  std::function<void()> next_;
};

}  // namespace

void RunFleet(const std::stop_token& stop, const FleetOptions& options,
              const Originals& originals) {
  Shift shift{.options = options};
  for (const v1::Verdict& evidence : originals.evidence) {
    v1::ReportRequest report;
    *report.mutable_verdict() = evidence;
    shift.reports.emplace_back(report.SerializeAsString());
  }
  std::list<SimulatedWorker> workers;
  for (int number = 0; number < options.workers; ++number)
    workers.emplace_back(shift, number, originals.evidence.front().environment());
  void* tag = nullptr;
  bool whole = false;
  while (!stop.stop_requested()) {
    if (shift.events.AsyncNext(&tag, &whole, After(0.1)) == grpc::CompletionQueue::GOT_EVENT)
      static_cast<SimulatedWorker*>(tag)->GoOn();
  }
  for (SimulatedWorker& worker : workers) worker.Cancel();
  shift.events.Shutdown();
  while (shift.events.Next(&tag, &whole)) {
  }
}

}  // namespace assay::load
