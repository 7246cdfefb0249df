// The command's side of AuditService.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "assay/v1/audit_service.pb.h"

namespace grpc {
class Channel;
}

namespace assay::cli {

// A batch's verdicts so far.
struct Results {
  std::string batch_id;
  int64_t total = 0;
  std::map<int64_t, v1::Verdict> by_position;
};

// Rides out a coordinator that is briefly away. Methods throw InputError if the request is at
// fault, and otherwise ServiceError, also on a stop.
class Client {
 public:
  Client(std::string server, std::stop_token stop);

  // The header must have a key, since the submission may be sent more than once.
  std::string Submit(const v1::SubmitBatchRequest::Header& header,
                     const std::vector<v1::Pair>& pairs);

  // Adds to `results` as they come, so what came before an exception is kept.
  void Fetch(v1::StreamResultsRequest request, Results& results,
             const std::function<void()>& on_progress);

 private:
  class Retries;

  std::string server_;
  std::stop_token stop_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace assay::cli
