// The coordinator's HTTP side: the dashboard and /metrics for those who may read, and /healthz for
// anyone. Without tokens, /metrics is for anyone too, and the dashboard for the owner.
#pragma once

#include <memory>
#include <thread>

#include "coordinator/access/access.h"
#include "coordinator/coordinator.h"
#include "coordinator/metrics.h"
#include "http/site.h"

namespace httplib {
class Server;
}

namespace assay::coordinator {

// Serves from construction to destruction.
class HttpServer {
 public:
  // Throws InputError if the address or the certificate cannot be used.
  HttpServer(const Options& options, Access& access, const Metrics& metrics,
             dashboard::StatusSource status);
  ~HttpServer();

  [[nodiscard]] int port() const { return port_; }

 private:
  dashboard::Site site_;
  std::unique_ptr<httplib::Server> server_;
  int port_ = 0;
  std::jthread listener_;
};

}  // namespace assay::coordinator
