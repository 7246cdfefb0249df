// A worker's HTTP side: /metrics, /healthz and /readyz, for anyone who can reach the port.
#pragma once

#include <memory>
#include <thread>

#include "gpu_worker/daemon/monitoring/vitals.h"
#include "gpu_worker/daemon/monitoring/worker_metrics.h"

namespace httplib {
class Server;
}

namespace assay::worker {

// Serves from construction to destruction.
class MonitoringServer {
 public:
  // Port 0 takes any free port. Throws InputError if the address cannot be used.
  MonitoringServer(const std::string& address, const WorkerMetrics& metrics, const Vitals& vitals);
  ~MonitoringServer();

  // HOST:PORT, with the port that it took.
  [[nodiscard]] const std::string& address() const { return address_; }

 private:
  std::unique_ptr<httplib::Server> server_;
  std::string address_;
  std::jthread listener_;
};

}  // namespace assay::worker
