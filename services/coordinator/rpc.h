// What the two services share. Precompiled.
#pragma once

#include <spdlog/spdlog.h>

#include "assay/v1/audit_service.grpc.pb.h"
#include "assay/v1/worker_service.grpc.pb.h"
#include "coordinator/batches.h"
#include "coordinator/bell.h"

namespace assay::coordinator {

struct Bells {
  Bell job_queued;
  Bell verdict_stored;
};

// Runs a handler, and gives each kind of exception its status.
template <typename Handler>
grpc::Status Serve(const Handler& handler) {
  try {
    return handler();
  } catch (const KeyTaken& error) {
    return {grpc::ALREADY_EXISTS, error.what()};
  } catch (const InputError& error) {
    return {grpc::INVALID_ARGUMENT, error.what()};
  } catch (const std::exception& error) {
    spdlog::error("a call failed: {}", error.what());
    return {grpc::INTERNAL, error.what()};
  }
}

// OK if the call may go on.
inline grpc::Status StatusAfter(Bell::Wait wait) {
  if (wait == Bell::Wait::kClosed) return {grpc::UNAVAILABLE, "the coordinator is stopping"};
  if (wait == Bell::Wait::kTooManyWaiters)
    return {grpc::RESOURCE_EXHAUSTED, "too many calls are waiting"};
  return grpc::Status::OK;
}

}  // namespace assay::coordinator
