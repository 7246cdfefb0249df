#include "coordinator/coordinator.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <prometheus/exposer.h>

#include <thread>

#include "common/pause.h"
#include "common/transport.h"
#include "coordinator/audit_service.h"
#include "coordinator/metrics.h"
#include "coordinator/worker_service.h"

namespace assay::coordinator {
namespace {

constexpr double kUpkeepSeconds = 1;
constexpr int kShutdownSeconds = 2;

const Options& Vetted(const Options& options) {
  for (const std::string& address : {options.listen, options.http}) {
    if (address.empty() || IsLocal(address) || options.allow_unauthenticated) continue;
    throw InputError(
        address +
        " is not a loopback address, and whoever can reach it could run code on the workers "
        "and read every verdict; pass --allow-unauthenticated if the network is trusted");
  }
  return options;
}

std::string WithPort(const std::string& address, int port) {
  if (address.starts_with("unix:")) return address;
  return address.substr(0, address.rfind(':') + 1) + std::to_string(port);
}

}  // namespace

class Coordinator::Parts : public QueueListener {
 public:
  explicit Parts(const Options& options)
      : database_(options.database),
        queue_(database_, SystemTime, *this,
               {.lease_seconds = options.lease_seconds,
                .resume_earlier_jobs = options.resume_earlier_jobs}) {
    DiscardUnfinishedSubmissions(database_);
    metrics_.SetDepth(queue_.Measure());
    if (!options.http.empty()) ServeMetrics(options.http);
    ServeCalls(options.listen);
    upkeep_ = std::jthread([this](const std::stop_token& stop) { KeepUp(stop); });
  }

  ~Parts() override {
    bells_.job_queued.Close();
    bells_.verdict_stored.Close();
    server_->Shutdown(InSeconds(kShutdownSeconds));
  }

  void OnVerdict(const v1::Verdict& verdict) override {
    metrics_.CountVerdict(verdict);
    bells_.verdict_stored.Ring();
  }
  void OnRequeued() override {
    metrics_.CountRetry();
    bells_.job_queued.Ring();
  }
  void OnLeaseLapsed() override { metrics_.CountLapsedLease(); }

 private:
  void ServeMetrics(const std::string& address) {
    // The HTTP server takes only numeric hosts.
    const std::string numeric = address.starts_with("localhost:")
                                    ? "127.0.0.1" + address.substr(address.find(':'))
                                    : address;
    try {
      exposer_.emplace(numeric);
    } catch (const std::exception&) {
      throw InputError("cannot serve HTTP on " + address + "; is the port in use?");
    }
    exposer_->RegisterCollectable(metrics_.registry());
    spdlog::info("metrics on http://{}/metrics",
                 WithPort(address, exposer_->GetListeningPorts().at(0)));
  }

  void ServeCalls(const std::string& address) {
    grpc::ServerBuilder builder;
    ConfigureServer(builder);
    int port = 0;
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
    builder.RegisterService(&audit_service_).RegisterService(&worker_service_);
    server_ = builder.BuildAndStart();
    if (!server_) throw InputError("cannot listen on " + address + "; is the port in use?");
    spdlog::info("listening on {}", WithPort(address, port));
  }

  void KeepUp(const std::stop_token& stop) {
    while (Pause(stop, kUpkeepSeconds)) {
      try {
        queue_.ExpireLeases();
        metrics_.SetDepth(queue_.Measure());
      } catch (const std::exception& error) {
        spdlog::error("cannot keep up the queue: {}", error.what());
      }
    }
  }

  Database database_;
  Metrics metrics_;
  Bells bells_;
  Queue queue_;
  AuditService audit_service_{database_, bells_};
  WorkerService worker_service_{queue_, bells_};
  std::optional<prometheus::Exposer> exposer_;
  std::unique_ptr<grpc::Server> server_;
  std::jthread upkeep_;
};

Coordinator::Coordinator(const Options& options)
    : parts_(std::make_unique<Parts>(Vetted(options))) {}

Coordinator::~Coordinator() = default;

}  // namespace assay::coordinator
