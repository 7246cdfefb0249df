// assay.v1.WorkerService.
#include "base/bounds.h"
#include "coordinator/rpc/rpc.h"

namespace assay::coordinator {
namespace {

// A worker that is told to drain waits out one of these.
constexpr std::chrono::seconds kLeasePatience(2);
// A lease outlives this many heartbeats that go missing.
constexpr int kHeartbeatsALease = 6;
constexpr size_t kMaxVerdictBytes = kMaxMessageBytes / 4 * 3;
constexpr size_t kArenaBlockBytes = size_t{32} << 10;
// It is hashed for each job, inside a write.
constexpr size_t kMaxEnvironmentBytes = 4096;

class WorkerService final
    : public v1::WorkerService::WithStreamedUnaryMethod_Report<v1::WorkerService::Service> {
 public:
  explicit WorkerService(Backend& backend) : backend_(backend) {}

  grpc::Status Lease(grpc::ServerContext* context, const v1::LeaseRequest* request,
                     v1::LeaseResponse* response) override {
    return backend_.ServeAs(Role::kWork, *context, [&] {
      Queue::Ask ask = Hear(*request);
      // Jobs that this device cannot run ring the bell too, and must not keep the call going.
      const auto deadline = std::chrono::steady_clock::now() + kLeasePatience;
      while (!context->IsCancelled() && std::chrono::steady_clock::now() < deadline) {
        const uint64_t rings = backend_.job_queued.rings();
        ask.job = backend_.queue.Lease(request->worker(), request->abilities(),
                                       request->environment(), request->follows(), &ask.packages);
        if (ask.job || ask.packages.too_old) break;
        if (!backend_.job_queued.WaitForMoreThan(rings, kLeasePatience)) break;
      }
      Answer(*context, ask, *response);
    });
  }

  grpc::Status Heartbeat(grpc::ServerContext* context, const v1::HeartbeatRequest* request,
                         v1::HeartbeatResponse* response) override {
    return backend_.ServeAs(Role::kWork, *context, [&] {
      response->set_heartbeat_seconds(heartbeat_seconds_);
      for (const std::string& lease : request->leases()) {
        if (!backend_.queue.Renew(lease)) response->add_lapsed(lease);
      }
      backend_.fleet.NoteHeartbeat(*request);
    });
  }

  // In this form it can read into an arena, since a verdict has hundreds of parts.
  grpc::Status StreamedReport(
      grpc::ServerContext* context,
      grpc::ServerUnaryStreamer<v1::ReportRequest, v1::ReportResponse>* call) override {
    return backend_.ServeAs(Role::kWork, *context, [&] {
      google::protobuf::ArenaOptions sizes;
      sizes.start_block_size = sizes.max_block_size = kArenaBlockBytes;
      google::protobuf::Arena arena(sizes);
      auto* request = google::protobuf::Arena::CreateMessage<v1::ReportRequest>(&arena);
      if (!call->Read(request)) throw InputError("the report cannot be read");
      if (request->verdict().checks().empty() && !request->verdict().has_halt()) {
        throw InputError("the verdict has neither checks nor a halt");
      }
      // What the coordinator adds must fit in the message that serves it, too.
      if (request->verdict().ByteSizeLong() > kMaxVerdictBytes)
        throw InputError(fmt::format("a verdict may have at most {} MiB", kMaxVerdictBytes >> 20));
      RequirePlausible(request->abilities());
      std::optional<Queue::Ask> next;
      if (request->has_next()) next.emplace(Hear(request->next()));
      if (!backend_.queue.ReportInPlace(request->lease(), *request->mutable_verdict(),
                                        request->abilities(), next ? &*next : nullptr))
        throw Lapsed("the lease has lapsed");
      v1::ReportResponse response;
      if (next) Answer(*context, *next, *response.mutable_next());
      call->WriteLast(response, {});
    });
  }

  grpc::Status Release(grpc::ServerContext* context, const v1::ReleaseRequest* request,
                       v1::ReleaseResponse* /*response*/) override {
    return backend_.ServeAs(Role::kWork, *context, [&] {
      for (const std::string& lease : request->leases()) backend_.queue.Release(lease);
    });
  }

 private:
  Queue::Ask Hear(const v1::LeaseRequest& request) {
    if (request.abilities().name().empty()) throw InputError("the device has no name");
    if (request.environment().ByteSizeLong() > kMaxEnvironmentBytes)
      throw InputError(
          fmt::format("an environment may have at most {} bytes", kMaxEnvironmentBytes));
    backend_.fleet.NoteLease(request.worker(), request.abilities());
    return {request, {.at = backend_.queue.now() - request.packages_age_seconds()}};
  }

  void Answer(const grpc::ServerContext& context, Queue::Ask& ask, v1::LeaseResponse& response) {
    response.set_heartbeat_seconds(heartbeat_seconds_);
    response.set_read_packages_again(ask.packages.too_old);
    if (!ask.job) return;
    spdlog::debug("{:?} goes to {:?} on {:?}", ask.job->pair().id(), ask.request.worker(),
                  ask.request.abilities().name());
    if (context.IsCancelled()) return backend_.queue.Release(ask.job->lease());
    *response.mutable_job() = std::move(*ask.job);
  }

  Backend& backend_;
  const double heartbeat_seconds_ = backend_.queue.options().lease_seconds / kHeartbeatsALease;
};

}  // namespace

std::unique_ptr<grpc::Service> NewWorkerService(Backend& backend) {
  return std::make_unique<WorkerService>(backend);
}

}  // namespace assay::coordinator
