// A worker's HTTP side: /metrics, /healthz and /readyz, for anyone who can reach the port.
#pragma once

#include "base/network/http_listener.h"
#include "gpu_worker/daemon/monitoring/vitals.h"
#include "gpu_worker/daemon/monitoring/worker_metrics.h"

namespace assay::worker {

// Serves from construction to destruction.
class MonitoringServer {
 public:
  // Port 0 takes any free port. Throws InputError if the address cannot be used.
  MonitoringServer(const std::string& address, const WorkerMetrics& metrics, const Vitals& vitals);

  // HOST:PORT, with the port that it took.
  [[nodiscard]] const std::string& address() const { return listener_->address(); }

 private:
  httplib::Server server_;
  std::optional<HttpListener> listener_;
};

}  // namespace assay::worker
