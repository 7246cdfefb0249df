// assay.v1.WorkerService, but for Report.
#include "coordinator/rpc/asking.h"

namespace assay::coordinator {
namespace {

// A worker that is told to drain waits out one of these.
constexpr std::chrono::seconds kLeasePatience(2);

class WorkerService final : public WorkerServiceBase {
 public:
  explicit WorkerService(Backend& backend) : backend_(backend) {}

  grpc::Status Lease(grpc::ServerContext* context, const v1::LeaseRequest* request,
                     v1::LeaseResponse* response) override {
    return backend_.ServeAs(Role::kWork, *context, [&] {
      Queue::Ask ask = Hear(backend_, *request);
      // Jobs that this device cannot run ring the bell too, and must not keep the call going.
      const auto deadline = std::chrono::steady_clock::now() + kLeasePatience;
      while (!context->IsCancelled() && std::chrono::steady_clock::now() < deadline) {
        const uint64_t rings = backend_.job_queued.rings();
        ask.job = backend_.queue.Lease(request->worker(), request->abilities(),
                                       request->environment(), request->follows(), &ask.packages);
        if (ask.job || ask.packages.too_old) break;
        if (!backend_.job_queued.WaitForMoreThan(rings, kLeasePatience)) break;
      }
      if (ask.job && context->IsCancelled()) return backend_.queue.Release({ask.job->lease()});
      *response = AnswerTo(ask, backend_.queue);
    });
  }

  grpc::Status Heartbeat(grpc::ServerContext* context, const v1::HeartbeatRequest* request,
                         v1::HeartbeatResponse* response) override {
    return backend_.ServeAs(Role::kWork, *context, [&] {
      response->set_heartbeat_seconds(HeartbeatSeconds(backend_.queue));
      for (const std::string& lease : request->leases()) {
        if (!backend_.queue.Renew(lease)) response->add_lapsed(lease);
      }
      backend_.fleet.NoteHeartbeat(*request);
    });
  }

  grpc::Status Release(grpc::ServerContext* context, const v1::ReleaseRequest* request,
                       v1::ReleaseResponse* /*response*/) override {
    return backend_.ServeAs(Role::kWork, *context, [&] {
      backend_.queue.Release({request->leases().begin(), request->leases().end()});
    });
  }

 private:
  Backend& backend_;
};

}  // namespace

std::unique_ptr<WorkerServiceBase> NewWorkerService(Backend& backend) {
  return std::make_unique<WorkerService>(backend);
}

}  // namespace assay::coordinator
