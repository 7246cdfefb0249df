// Submits batches and reads their verdicts.
#pragma once

#include <grpcpp/channel.h>

#include <functional>

#include "assay/v1/audit_service.grpc.pb.h"
#include "base/network/transport.h"
#include "load/originals.h"

namespace assay::load {

// Its calls wait for a coordinator that is away, and throw ServiceError if they fail.
class User {
 public:
  explicit User(const Endpoint& server)
      : connection_(server), stub_(v1::AuditService::NewStub(connection_.channel())) {}

  // 16 samples of each task. Each candidate differs from all others, in batches of other keys too.
  std::string Submit(const v1::SubmitBatchRequest::Header& header, const Originals& originals,
                     int kernels);

  void Read(const std::string& batch_id, int64_t after_cursor, bool wait,
            const std::function<void(const v1::StreamResultsResponse&)>& take);

  v1::GetStatusResponse Status();

 private:
  std::unique_ptr<grpc::ClientContext> NewContext() const;

  Connection connection_;
  std::unique_ptr<v1::AuditService::Stub> stub_;
};

}  // namespace assay::load
