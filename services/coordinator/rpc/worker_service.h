// assay.v1.WorkerService.
#pragma once

#include "coordinator/rpc/rpc.h"

namespace assay::coordinator {

class WorkerService final : public v1::WorkerService::Service {
 public:
  explicit WorkerService(Backend backend) : backend_(backend) {}

  grpc::Status Lease(grpc::ServerContext* context, const v1::LeaseRequest* request,
                     v1::LeaseResponse* response) override;
  grpc::Status Heartbeat(grpc::ServerContext* context, const v1::HeartbeatRequest* request,
                         v1::HeartbeatResponse* response) override;
  grpc::Status Report(grpc::ServerContext* context, const v1::ReportRequest* request,
                      v1::ReportResponse* response) override;
  grpc::Status Release(grpc::ServerContext* context, const v1::ReleaseRequest* request,
                       v1::ReleaseResponse* response) override;

 private:
  Backend backend_;
};

}  // namespace assay::coordinator
