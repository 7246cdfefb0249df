#include "gpu_worker/daemon/monitoring/monitoring_server.h"

#include <httplib.h>

#include "base/errors.h"
#include "base/network/http_serving.h"
#include "base/network/transport.h"

namespace assay::worker {
namespace {

constexpr size_t kHttpThreads = 8;

void SetLimits(httplib::Server& server) {
  SetConnectionLimits(server, kHttpThreads);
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

void AnswerProbe(std::string_view trouble, httplib::Response& response) {
  response.status = trouble.empty() ? 200 : 503;
  response.set_content(std::string(trouble.empty() ? "ok" : trouble) + '\n', kPlainText);
}

// Returns the address with the port that it took.
std::string BindTo(httplib::Server& server, const std::string& address) {
  const std::string named = HostOf(address);
  if (named.empty()) throw InputError("--http needs HOST:PORT, such as 0.0.0.0:7422");
  const int port = BindHttp(server, address);
  if (port < 0) {
    throw InputError("cannot serve HTTP on " + address +
                     "; is the port in use, or the address not this machine's?");
  }
  return named + ':' + std::to_string(port);
}

}  // namespace

MonitoringServer::MonitoringServer(const std::string& address, const WorkerMetrics& metrics,
                                   const Vitals& vitals)
    : server_(std::make_unique<httplib::Server>()) {
  SetLimits(*server_);
  server_->Get("/healthz", [&vitals](const httplib::Request&, httplib::Response& response) {
    AnswerProbe(vitals.IsStuck(Vitals::Clock::now()) ? "the worker is stuck" : "", response);
  });
  server_->Get("/readyz", [&vitals](const httplib::Request&, httplib::Response& response) {
    AnswerProbe(vitals.WhyNotReady(), response);
  });
  server_->Get("/metrics", [&metrics](const httplib::Request&, httplib::Response& response) {
    response.set_content(metrics.AsText(), kMetricsText);
  });
  address_ = BindTo(*server_, address);
  listener_ = std::jthread([this] { server_->listen_after_bind(); });
  // Until then it would not hear a stop.
  while (!server_->is_running()) std::this_thread::yield();
}

MonitoringServer::~MonitoringServer() { server_->stop(); }

}  // namespace assay::worker
