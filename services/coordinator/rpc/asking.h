// A worker's request for a job, which comes alone or with a report.
#pragma once

#include "coordinator/rpc/rpc.h"

namespace assay::coordinator {

inline double HeartbeatSeconds(const Queue& queue) {
  // A lease outlives this many heartbeats that go missing.
  constexpr int kHeartbeatsALease = 6;
  return queue.options().lease_seconds / kHeartbeatsALease;
}

// Throws InputError.
inline Queue::Ask Hear(Backend& backend, const v1::LeaseRequest& request) {
  // It is hashed for each job, inside a write.
  constexpr size_t kMaxEnvironmentBytes = 4096;
  if (request.abilities().name().empty()) throw InputError("the device has no name");
  if (request.environment().ByteSizeLong() > kMaxEnvironmentBytes)
    throw InputError(fmt::format("an environment may have at most {} bytes", kMaxEnvironmentBytes));
  backend.fleet.NoteLease(request.worker(), request.abilities());
  return {request, {.at = backend.queue.now() - request.packages_age_seconds()}};
}

inline v1::LeaseResponse AnswerTo(Queue::Ask& ask, const Queue& queue) {
  v1::LeaseResponse response;
  response.set_heartbeat_seconds(HeartbeatSeconds(queue));
  response.set_read_packages_again(ask.packages.too_old);
  if (!ask.job) return response;
  spdlog::debug("{:?} goes to {:?} on {:?}", ask.job->pair().id(), ask.request.worker(),
                ask.request.abilities().name());
  *response.mutable_job() = std::move(*ask.job);
  return response;
}

}  // namespace assay::coordinator
