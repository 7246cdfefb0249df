// The worker's side of WorkerService.
#pragma once

#include <atomic>
#include <stop_token>

#include "assay/v1/worker_service.grpc.pb.h"
#include "base/network/transport.h"

namespace assay::worker {

// Thread-safe. Logs when the coordinator goes away or comes back. Each call throws InputError if
// either end refuses the other, since waiting would not help.
class CoordinatorLink {
 public:
  explicit CoordinatorLink(const Endpoint& server);

  grpc::Status Lease(const v1::LeaseRequest& request, v1::LeaseResponse& response,
                     const std::stop_token& stop);
  grpc::Status Heartbeat(const v1::HeartbeatRequest& request, v1::HeartbeatResponse& response,
                         const std::stop_token& stop);
  grpc::Status Report(const v1::ReportRequest& request, v1::ReportResponse& response,
                      const std::stop_token& stop);
  // Tries once, briefly. If that fails the lease lapses.
  void Release(const std::string& lease);
  // Likewise, a last heartbeat.
  void TakeLeave(v1::HeartbeatRequest state);

  [[nodiscard]] const Connection& connection() const { return connection_; }

 private:
  using Stub = v1::WorkerService::Stub;

  template <typename Request, typename Response>
  grpc::Status Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                    const Request& request, Response& response, int seconds,
                    const std::stop_token& stop);

  const Connection connection_;
  const std::unique_ptr<Stub> stub_;
  std::atomic<bool> in_touch_ = true;
  std::atomic<bool> being_served_ = true;
};

}  // namespace assay::worker
