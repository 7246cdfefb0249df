// What the two services share.
#pragma once

#include <spdlog/spdlog.h>

#include "assay/v1/audit_service.grpc.pb.h"
#include "assay/v1/worker_service.grpc.pb.h"
#include "coordinator/access/access.h"
#include "coordinator/access/options.h"
#include "coordinator/queue/submission.h"
#include "coordinator/rpc/bell.h"

namespace assay::coordinator {

struct Lapsed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Runs a handler, and gives each kind of exception its status.
inline grpc::Status Serve(const std::function<void()>& handler) {
  try {
    handler();
    return grpc::Status::OK;
  } catch (const Lapsed& error) {
    return {grpc::FAILED_PRECONDITION, error.what()};
  } catch (const Unauthenticated& error) {
    return {grpc::UNAUTHENTICATED, error.what()};
  } catch (const Unavailable& error) {
    return {grpc::UNAVAILABLE, error.what()};
  } catch (const Forbidden& error) {
    return {grpc::PERMISSION_DENIED, error.what()};
  } catch (const store::NoRoom& error) {
    return {grpc::RESOURCE_EXHAUSTED, error.what()};
  } catch (const NotFound& error) {
    return {grpc::NOT_FOUND, error.what()};
  } catch (const KeyTaken& error) {
    return {grpc::ALREADY_EXISTS, error.what()};
  } catch (const InputError& error) {
    return {grpc::INVALID_ARGUMENT, error.what()};
  } catch (const std::exception& error) {
    spdlog::error("a call failed: {}", error.what());
    return {grpc::INTERNAL, error.what()};
  }
}

// What the handlers work on.
struct Backend {
  Access& access;
  store::Database& database;
  Fleet& fleet;
  Queue& queue;
  Bell job_queued;
  // Its topics are batches' ids.
  Bell verdict_stored;
  std::atomic<int> live_submissions = 0;

  // Throws Unauthenticated.
  [[nodiscard]] Caller CallerOf(const grpc::ServerContext& context) const {
    const auto& metadata = context.client_metadata();
    const auto found = metadata.find("authorization");
    if (found == metadata.end()) return access.Identify("");
    return access.Identify({found->second.data(), found->second.size()});
  }

  // The one way in for a batch, whatever the door. `fill` adds its pairs.
  v1::SubmitBatchResponse Submit(const Caller& caller, v1::SubmitBatchRequest::Header header,
                                 const std::function<void(Submission&)>& fill);

  // As Serve, for a caller who has the role.
  grpc::Status ServeAs(Role role, const grpc::ServerContext& context,
                       const std::function<void()>& handler) const {
    return Serve([&] {
      CallerOf(context).Require(role);
      handler();
    });
  }
};

// Of assay.v1.
std::unique_ptr<grpc::Service> NewAuditService(Backend& backend);
// Its Report is left to ReportCalls.
using WorkerServiceBase = v1::WorkerService::WithRawMethod_Report<v1::WorkerService::Service>;
std::unique_ptr<WorkerServiceBase> NewWorkerService(Backend& backend);

// Throws InputError if the certificate or the key cannot be used.
std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const Options& options);

// For as long as the result is held. Throws InputError if the address cannot be used.
std::shared_ptr<void> ServeRpc(const Options& options,
                               const std::shared_ptr<grpc::ServerCredentials>& credentials,
                               Backend& backend);

}  // namespace assay::coordinator
