#include "coordinator/worker_service.h"

namespace assay::coordinator {
namespace {

// A worker that is told to drain waits out one of these.
constexpr std::chrono::seconds kLeasePatience(2);
// A lease outlives this many heartbeats that go missing.
constexpr int kHeartbeatsALease = 6;

}  // namespace

grpc::Status WorkerService::Lease(grpc::ServerContext* context, const v1::LeaseRequest* request,
                                  v1::LeaseResponse* response) {
  return Serve([&] {
    if (request->worker().empty()) throw InputError("the worker has no name");
    response->set_heartbeat_seconds(queue_.options().lease_seconds / kHeartbeatsALease);
    while (!context->IsCancelled()) {
      const uint64_t rings = bells_.job_queued.rings();
      if (std::optional<v1::Job> job = queue_.Lease(request->worker())) {
        spdlog::debug("{:?} goes to {:?} on {:?}", job->pair().id(), request->worker(),
                      request->device());
        *response->mutable_job() = std::move(*job);
        return grpc::Status::OK;
      }
      const Bell::Wait wait = bells_.job_queued.WaitForMoreThan(rings, kLeasePatience);
      if (wait != Bell::Wait::kRang) return StatusAfter(wait);
    }
    return grpc::Status::CANCELLED;
  });
}

grpc::Status WorkerService::Heartbeat(grpc::ServerContext* /*context*/,
                                      const v1::HeartbeatRequest* request,
                                      v1::HeartbeatResponse* response) {
  for (const std::string& lease : request->leases()) {
    if (!queue_.Renew(lease)) response->add_lapsed(lease);
  }
  return grpc::Status::OK;
}

grpc::Status WorkerService::Report(grpc::ServerContext* /*context*/,
                                   const v1::ReportRequest* request,
                                   v1::ReportResponse* /*response*/) {
  return Serve([&]() -> grpc::Status {
    if (request->verdict().checks().empty() && !request->verdict().has_halt()) {
      throw InputError("the verdict has neither checks nor a halt");
    }
    if (queue_.Report(request->lease(), request->verdict())) return grpc::Status::OK;
    return {grpc::FAILED_PRECONDITION, "the lease has lapsed"};
  });
}

}  // namespace assay::coordinator
