// The command's side of AuditService.
#pragma once

#include <grpcpp/client_context.h>

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "assay/v1/audit_service.pb.h"
#include "base/network/transport.h"
#include "cli/input/batch/pair_spool.h"

namespace assay::cli {

// Rides out a coordinator that is briefly away. Methods throw InputError if the request is at
// fault, and otherwise ServiceError, also on a stop.
class Client {
 public:
  Client(const Endpoint& server, std::stop_token stop);

  // A header without a key is given one, since the submission may be sent more than once. Its
  // user is this process's.
  v1::SubmitBatchResponse Submit(v1::SubmitBatchRequest::Header header, const PairSpool& pairs);

  // Passes on each verdict once, and each word of progress.
  void Fetch(const std::string& batch_id, bool wait,
             const std::function<void(v1::StreamResultsResponse&)>& take);

  // Nothing if there is no such batch, or no such id in it.
  std::optional<v1::GetKernelResponse> GetKernel(const std::string& batch_id,
                                                 const std::string& id);

  // Returns how many kernels it cancelled.
  int64_t Cancel(const std::string& batch_id);
  v1::ListBatchesResponse ListBatches(const v1::ListBatchesRequest& request);
  v1::GetStatusResponse Status();
  v1::PruneBatchesResponse Prune(double older_than_seconds);

 private:
  class Retries;

  template <typename Service, typename Request, typename Response>
  Response Call(grpc::Status (Service::*method)(grpc::ClientContext*, const Request&, Response*),
                const Request& request);

  Connection connection_;
  std::stop_token stop_;
};

}  // namespace assay::cli
