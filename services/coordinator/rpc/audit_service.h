// assay.v1.AuditService.
#pragma once

#include "coordinator/rpc/rpc.h"

namespace assay::coordinator {

class AuditService final : public v1::AuditService::Service {
 public:
  explicit AuditService(Backend backend) : backend_(backend) {}

  grpc::Status SubmitBatch(grpc::ServerContext* context,
                           grpc::ServerReader<v1::SubmitBatchRequest>* reader,
                           v1::SubmitBatchResponse* response) override;
  grpc::Status StreamResults(grpc::ServerContext* context, const v1::StreamResultsRequest* request,
                             grpc::ServerWriter<v1::StreamResultsResponse>* writer) override;
  grpc::Status GetKernel(grpc::ServerContext* context, const v1::GetKernelRequest* request,
                         v1::GetKernelResponse* response) override;
  grpc::Status ListBatches(grpc::ServerContext* context, const v1::ListBatchesRequest* request,
                           v1::ListBatchesResponse* response) override;
  grpc::Status CancelBatch(grpc::ServerContext* context, const v1::CancelBatchRequest* request,
                           v1::CancelBatchResponse* response) override;
  grpc::Status GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* request,
                         v1::GetStatusResponse* response) override;
  grpc::Status PruneBatches(grpc::ServerContext* context, const v1::PruneBatchesRequest* request,
                            v1::PruneBatchesResponse* response) override;

 private:
  Backend backend_;
};

}  // namespace assay::coordinator
