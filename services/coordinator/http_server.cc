#include "coordinator/http_server.h"

#include <httplib.h>

#include "common/transport.h"

namespace assay::coordinator {
namespace {

constexpr const char* kText = "text/plain; charset=utf-8";
constexpr const char* kMetricsFormat = "text/plain; version=0.0.4; charset=utf-8";
constexpr size_t kMaxBodyBytes = 4096;
constexpr size_t kThreads = 32;

std::unique_ptr<httplib::Server> NewServer(const Options& options) {
  if (options.tls_certificate.empty()) return std::make_unique<httplib::Server>();
  return std::make_unique<httplib::SSLServer>(options.tls_certificate.c_str(),
                                              options.tls_key.c_str());
}

// Returns false, with the refusal filled in, if the caller may not read.
bool MayRead(Access& access, const httplib::Request& request, httplib::Response& response) {
  try {
    access.Identify(request.get_header_value("Authorization")).Require(Role::kRead);
    return true;
  } catch (const Unauthenticated&) {
    response.status = 401;
    response.set_header("WWW-Authenticate", "Bearer");
    response.set_content("send a known token as \"Authorization: Bearer TOKEN\"\n", kText);
  } catch (const TokensUnavailable& error) {
    response.status = 503;
    response.set_content(std::string(error.what()) + '\n', kText);
  } catch (const Forbidden& error) {
    response.status = 403;
    response.set_content(std::string(error.what()) + '\n', kText);
  }
  return false;
}

// Returns the port, or -1.
int Bind(httplib::Server& server, const std::string& address) {
  std::string host = HostOf(address);
  if (host.empty()) return -1;
  if (host == "localhost") host = "127.0.0.1";
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  const int port = std::stoi(address.substr(address.rfind(':') + 1));
  if (port == 0) return server.bind_to_any_port(host);
  return server.bind_to_port(host, port) ? port : -1;
}

}  // namespace

HttpServer::HttpServer(const Options& options, Access& access, const Metrics& metrics)
    : server_(NewServer(options)) {
  if (!server_->is_valid()) {
    throw InputError("cannot use the certificate " + options.tls_certificate + " with the key " +
                     options.tls_key);
  }
  // The library's own choice is SO_REUSEPORT, with which a second coordinator would share the port.
  server_->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server_->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  server_->set_payload_max_length(kMaxBodyBytes);
  // An idle connection holds a thread, and delays the shutdown.
  server_->set_keep_alive_timeout(1);
  // Before routing, so that no route can be added without it, and no stranger's body is read.
  server_->set_pre_routing_handler([&access](const httplib::Request& request,
                                             httplib::Response& response) {
    const bool open = request.path == "/healthz" && request.method == "GET";
    return open || MayRead(access, request, response) ? httplib::Server::HandlerResponse::Unhandled
                                                      : httplib::Server::HandlerResponse::Handled;
  });
  server_->Get("/healthz", [](const httplib::Request&, httplib::Response& response) {
    response.set_content("ok\n", kText);
  });
  server_->Get("/metrics", [&metrics](const httplib::Request&, httplib::Response& response) {
    response.set_content(metrics.AsText(), kMetricsFormat);
  });

  port_ = Bind(*server_, options.http);
  if (port_ < 0) throw InputError("cannot serve HTTP on " + options.http + "; is the port in use?");
  listener_ = std::jthread([this] { server_->listen_after_bind(); });
  // Until then it would not hear a stop.
  while (!server_->is_running()) std::this_thread::yield();
}

HttpServer::~HttpServer() { server_->stop(); }

}  // namespace assay::coordinator
