// assay.v1.WorkerService.
#include "base/bounds.h"
#include "coordinator/rpc/rpc.h"

namespace assay::coordinator {
namespace {

// A worker that is told to drain waits out one of these.
constexpr std::chrono::seconds kLeasePatience(2);
// A lease outlives this many heartbeats that go missing.
constexpr int kHeartbeatsALease = 6;
constexpr size_t kMaxVerdictBytes = kMaxMessageBytes / 4 * 3;
constexpr size_t kArenaBlockBytes = size_t{32} << 10;
// It is hashed for each job, inside a write.
constexpr size_t kMaxEnvironmentBytes = 4096;

class WorkerService final
    : public v1::WorkerService::WithStreamedUnaryMethod_Report<v1::WorkerService::Service> {
 public:
  explicit WorkerService(Backend& backend) : backend_(backend) {}

  grpc::Status Lease(grpc::ServerContext* context, const v1::LeaseRequest* request,
                     v1::LeaseResponse* response) override {
    return backend_.ServeAs(Role::kWork, *context, [&] {
      const v1::Device& device = request->abilities();
      if (device.name().empty()) throw InputError("the device has no name");
      if (request->environment().ByteSizeLong() > kMaxEnvironmentBytes)
        throw InputError(
            fmt::format("an environment may have at most {} bytes", kMaxEnvironmentBytes));
      backend_.fleet.NoteLease(request->worker(), device);
      response->set_heartbeat_seconds(heartbeat_seconds_);
      Queue::PackageReading packages{.at = backend_.queue.now() - request->packages_age_seconds()};
      // Jobs that this device cannot run ring the bell too, and must not keep the call going.
      const auto deadline = std::chrono::steady_clock::now() + kLeasePatience;
      while (!context->IsCancelled() && std::chrono::steady_clock::now() < deadline) {
        const uint64_t rings = backend_.job_queued.rings();
        if (std::optional<v1::Job> job = backend_.queue.Lease(
                request->worker(), device, request->environment(), request->follows(), &packages)) {
          spdlog::debug("{:?} goes to {:?} on {:?}", job->pair().id(), request->worker(),
                        device.name());
          if (context->IsCancelled()) backend_.queue.Release(job->lease());
          *response->mutable_job() = std::move(*job);
          break;
        }
        response->set_read_packages_again(packages.too_old);
        if (packages.too_old) break;
        if (!backend_.job_queued.WaitForMoreThan(rings, kLeasePatience)) break;
      }
    });
  }

  grpc::Status Heartbeat(grpc::ServerContext* context, const v1::HeartbeatRequest* request,
                         v1::HeartbeatResponse* response) override {
    return backend_.ServeAs(Role::kWork, *context, [&] {
      response->set_heartbeat_seconds(heartbeat_seconds_);
      for (const std::string& lease : request->leases()) {
        if (!backend_.queue.Renew(lease)) response->add_lapsed(lease);
      }
      backend_.fleet.NoteHeartbeat(*request);
    });
  }

  // In this form it can read into an arena, since a verdict has hundreds of parts.
  grpc::Status StreamedReport(
      grpc::ServerContext* context,
      grpc::ServerUnaryStreamer<v1::ReportRequest, v1::ReportResponse>* call) override {
    return backend_.ServeAs(Role::kWork, *context, [&] {
      google::protobuf::ArenaOptions sizes;
      sizes.start_block_size = sizes.max_block_size = kArenaBlockBytes;
      google::protobuf::Arena arena(sizes);
      auto* request = google::protobuf::Arena::CreateMessage<v1::ReportRequest>(&arena);
      if (!call->Read(request)) throw InputError("the report cannot be read");
      if (request->verdict().checks().empty() && !request->verdict().has_halt()) {
        throw InputError("the verdict has neither checks nor a halt");
      }
      // What the coordinator adds must fit in the message that serves it, too.
      if (request->verdict().ByteSizeLong() > kMaxVerdictBytes)
        throw InputError(fmt::format("a verdict may have at most {} MiB", kMaxVerdictBytes >> 20));
      RequirePlausible(request->abilities());
      if (!backend_.queue.ReportInPlace(request->lease(), *request->mutable_verdict(),
                                        request->abilities()))
        throw Lapsed("the lease has lapsed");
      call->WriteLast({}, {});
    });
  }

  grpc::Status Release(grpc::ServerContext* context, const v1::ReleaseRequest* request,
                       v1::ReleaseResponse* /*response*/) override {
    return backend_.ServeAs(Role::kWork, *context, [&] {
      for (const std::string& lease : request->leases()) backend_.queue.Release(lease);
    });
  }

 private:
  Backend& backend_;
  const double heartbeat_seconds_ = backend_.queue.options().lease_seconds / kHeartbeatsALease;
};

}  // namespace

std::unique_ptr<grpc::Service> NewWorkerService(Backend& backend) {
  return std::make_unique<WorkerService>(backend);
}

}  // namespace assay::coordinator
