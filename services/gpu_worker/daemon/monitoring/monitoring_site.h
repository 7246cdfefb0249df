// A worker's HTTP side: /metrics, /healthz and /readyz, for anyone who can reach the port.
#pragma once

#include "base/network/http_listener.h"
#include "gpu_worker/daemon/monitoring/vitals.h"
#include "gpu_worker/daemon/monitoring/worker_metrics.h"

namespace assay::worker {

inline constexpr size_t kHttpThreads = 8;

inline void SetLimits(httplib::Server& server) {
  server.set_keep_alive_max_count(1);
  // Before routing, so that no body is read.
  server.set_pre_routing_handler([](const httplib::Request& request, httplib::Response& response) {
    if (request.method == "GET" || request.method == "HEAD")
      return httplib::Server::HandlerResponse::Unhandled;
    response.status = 405;
    response.set_header("Allow", "GET, HEAD");
    return httplib::Server::HandlerResponse::Handled;
  });
}

inline void AnswerProbe(std::string_view trouble, httplib::Response& response) {
  response.status = trouble.empty() ? 200 : 503;
  response.set_content(std::string(trouble.empty() ? "ok" : trouble) + '\n', kPlainText);
}

// Serves from construction to destruction.
class MonitoringServer {
 public:
  // Port 0 takes any free port. Throws InputError if the address cannot be used.
  MonitoringServer(const std::string& address, const WorkerMetrics& metrics, const Vitals& vitals) {
    SetLimits(server_);
    server_.Get("/healthz", [&vitals](const httplib::Request&, httplib::Response& response) {
      AnswerProbe(vitals.IsStuck(Vitals::Clock::now()) ? "the worker is stuck" : "", response);
    });
    server_.Get("/readyz", [&vitals](const httplib::Request&, httplib::Response& response) {
      AnswerProbe(vitals.WhyNotReady(), response);
    });
    server_.Get("/metrics", [&metrics](const httplib::Request&, httplib::Response& response) {
      response.set_content(metrics.AsText(), kMetricsText);
    });
    listener_.emplace(server_, address, kHttpThreads);
  }

  // HOST:PORT, with the port that it took.
  [[nodiscard]] const std::string& address() const { return listener_->address(); }

 private:
  httplib::Server server_;
  std::optional<HttpListener> listener_;
};

}  // namespace assay::worker
