// assay.v1.WorkerService.
#pragma once

#include "coordinator/queue.h"
#include "coordinator/rpc.h"

namespace assay::coordinator {

class WorkerService final : public v1::WorkerService::Service {
 public:
  WorkerService(Queue& queue, Bells& bells) : queue_(queue), bells_(bells) {}

  grpc::Status Lease(grpc::ServerContext* context, const v1::LeaseRequest* request,
                     v1::LeaseResponse* response) override;
  grpc::Status Heartbeat(grpc::ServerContext* context, const v1::HeartbeatRequest* request,
                         v1::HeartbeatResponse* response) override;
  grpc::Status Report(grpc::ServerContext* context, const v1::ReportRequest* request,
                      v1::ReportResponse* response) override;

 private:
  Queue& queue_;
  Bells& bells_;
};

}  // namespace assay::coordinator
