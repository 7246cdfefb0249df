// assay.v1.AuditService.
#pragma once

#include "coordinator/rpc.h"

namespace assay::coordinator {

class AuditService final : public v1::AuditService::Service {
 public:
  AuditService(Database& database, Bells& bells) : database_(database), bells_(bells) {}

  grpc::Status SubmitBatch(grpc::ServerContext* context,
                           grpc::ServerReader<v1::SubmitBatchRequest>* reader,
                           v1::SubmitBatchResponse* response) override;
  grpc::Status StreamResults(grpc::ServerContext* context, const v1::StreamResultsRequest* request,
                             grpc::ServerWriter<v1::StreamResultsResponse>* writer) override;
  grpc::Status GetKernel(grpc::ServerContext* context, const v1::GetKernelRequest* request,
                         v1::GetKernelResponse* response) override;

 private:
  Database& database_;
  Bells& bells_;
};

}  // namespace assay::coordinator
