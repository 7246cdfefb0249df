#include "gpu_worker/daemon/coordinator_link.h"

#include <grpcpp/channel.h>
#include <spdlog/spdlog.h>

#include "base/errors.h"

namespace assay::worker {
namespace {

constexpr int kCallSeconds = 30;
// Several heartbeats that hang must still fit in a lease.
constexpr int kHeartbeatSeconds = 10;
constexpr int kReleaseSeconds = 2;

}  // namespace

CoordinatorLink::CoordinatorLink(const Endpoint& server)
    : connection_(server), stub_(v1::WorkerService::NewStub(connection_.channel())) {}

template <typename Request, typename Response>
grpc::Status CoordinatorLink::Call(grpc::Status (Stub::*method)(grpc::ClientContext*,
                                                                const Request&, Response*),
                                   const Request& request, Response& response, int seconds,
                                   const std::stop_token& stop) {
  grpc::ClientContext context;
  connection_.Sign(context);
  context.set_deadline(InSeconds(seconds));
  const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
  grpc::Status status = (*stub_.*method)(&context, request, &response);
  const grpc::StatusCode code = status.error_code();
  if (code == grpc::UNAUTHENTICATED || code == grpc::PERMISSION_DENIED)
    throw InputError(status.error_message());
  if (stop.stop_requested()) return status;

  const bool answered =
      code != grpc::UNAVAILABLE && code != grpc::DEADLINE_EXCEEDED && code != grpc::CANCELLED;
  if (in_touch_.exchange(answered) != answered) {
    if (answered) {
      spdlog::info("the coordinator at {} answers again", connection_.address());
    } else {
      spdlog::warn("the coordinator at {} does not answer, and will be tried again ({}): {}",
                   connection_.address(), connection_.Advice(), status.error_message());
    }
  }
  // Heartbeats write nothing, so they succeed on a full disk too.
  if (!answered || std::is_same_v<Request, v1::HeartbeatRequest>) return status;
  const bool served = status.ok() || code == grpc::FAILED_PRECONDITION;
  if (being_served_.exchange(served) && !served)
    spdlog::warn("the coordinator says: {}", status.error_message());
  return status;
}

grpc::Status CoordinatorLink::Lease(const v1::LeaseRequest& request, v1::LeaseResponse& response,
                                    const std::stop_token& stop) {
  return Call(&Stub::Lease, request, response, kCallSeconds, stop);
}

grpc::Status CoordinatorLink::Heartbeat(const v1::HeartbeatRequest& request,
                                        v1::HeartbeatResponse& response,
                                        const std::stop_token& stop) {
  return Call(&Stub::Heartbeat, request, response, kHeartbeatSeconds, stop);
}

grpc::Status CoordinatorLink::Report(const v1::ReportRequest& request, v1::ReportResponse& response,
                                     const std::stop_token& stop) {
  return Call(&Stub::Report, request, response, kCallSeconds, stop);
}

void CoordinatorLink::Release(const std::string& lease) {
  v1::ReleaseRequest request;
  request.add_leases(lease);
  v1::ReleaseResponse response;
  Call(&Stub::Release, request, response, kReleaseSeconds, {});
}

void CoordinatorLink::TakeLeave(v1::HeartbeatRequest state) {
  if (!in_touch_) return;
  state.set_draining(true);
  v1::HeartbeatResponse response;
  Call(&Stub::Heartbeat, state, response, kReleaseSeconds, {});
}

}  // namespace assay::worker
