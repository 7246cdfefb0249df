// The command's side of AuditService.
#pragma once

#include <grpcpp/channel.h>

#include <climits>
#include <functional>
#include <stop_token>
#include <string>

#include "assay/v1/audit_service.grpc.pb.h"
#include "base/network/transport.h"
#include "cli/input/batch/pair_spool.h"

namespace assay::cli {

// Rides out a coordinator that is briefly away. Methods throw InputError if the request is at
// fault, and otherwise ServiceError, also on a stop.
class Client {
 public:
  using Stub = v1::AuditService::Stub;

  Client(const Endpoint& server, std::stop_token stop)
      : connection_(server), stop_(std::move(stop)) {}

  // A header without a key is given one, since the submission may be sent more than once. Its
  // user is this process's.
  v1::SubmitBatchResponse Submit(v1::SubmitBatchRequest::Header header, const PairSpool& pairs);

  // Passes on each verdict once, and each word of progress.
  void Fetch(const std::string& batch_id, bool wait,
             const std::function<void(v1::StreamResultsResponse&)>& take);

  // The labels narrow "latest", which is this user's own.
  v1::CancelBatchResponse Cancel(const std::string& batch_id,
                                 const std::map<std::string, std::string>& labels = {});

  // Any method with one request and one response.
  template <typename Request, typename Response>
  Response Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                const Request& request) {
    Response response;
    Repeat([&](auto& context) { return (stub_.*method)(&context, request, &response); });
    return response;
  }

 private:
  // Until the call succeeds or is hopeless. Even while there is time left, it gives up after so
  // many refusals for lack of room.
  void Repeat(const std::function<grpc::Status(grpc::ClientContext&)>& call,
              int most_refusals = INT_MAX);

  Connection connection_;
  Stub stub_{connection_.channel()};
  std::stop_token stop_;
  // Set by a call that has reached the coordinator.
  bool in_contact_ = false;
};

}  // namespace assay::cli
