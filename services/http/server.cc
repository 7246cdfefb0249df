#include "http/server.h"

#include <httplib.h>

#include "base/network/http_serving.h"
#include "base/network/socket_owners.h"
#include "base/network/transport.h"

namespace assay::coordinator {
namespace {

constexpr size_t kMaxBodyBytes = 4096;
constexpr size_t kThreads = 32;

std::unique_ptr<httplib::Server> NewServer(const Options& options) {
  if (options.tls_certificate.empty()) return std::make_unique<httplib::Server>();
  return std::make_unique<httplib::SSLServer>(options.tls_certificate.c_str(),
                                              options.tls_key.c_str());
}

// Even if hostile text became markup, it could run nothing and send nothing away.
constexpr const char* kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

void RequireOwner(const httplib::Request& request) {
  const std::optional<uid_t> user = UserOfPeer({request.local_addr, request.local_port},
                                               {request.remote_addr, request.remote_port});
  if (!user || !IsUsOrRoot(*user)) throw Forbidden(kOnlyTheOwner);
}

// Returns whether the request has been answered, by `serve` or with the reason that it threw.
bool Answered(const std::function<bool()>& serve, httplib::Response& response) {
  const auto refuse = [&](int status, const std::string& why) {
    response.status = status;
    response.set_content(why + '\n', kPlainText);
  };
  try {
    if (!serve()) return false;
  } catch (const Unauthenticated&) {
    response.set_header("WWW-Authenticate", "Bearer");
    refuse(401, "send a known token as \"Authorization: Bearer TOKEN\"");
  } catch (const TokensUnavailable& error) {
    refuse(503, error.what());
  } catch (const Forbidden& error) {
    refuse(403, error.what());
  } catch (const NotFound& error) {
    refuse(404, error.what());
  } catch (const InputError& error) {
    refuse(400, error.what());
  } catch (const std::exception& error) {
    refuse(500, error.what());
  }
  return true;
}

}  // namespace

HttpServer::HttpServer(const Options& options, Access& access, const Metrics& metrics,
                       dashboard::StatusSource status)
    : site_(options, access, std::move(status)), server_(NewServer(options)) {
  if (!server_->is_valid()) {
    throw InputError("cannot use the certificate " + options.tls_certificate + " with the key " +
                     options.tls_key);
  }
  SetConnectionLimits(*server_, kThreads);
  server_->set_payload_max_length(kMaxBodyBytes);
  server_->set_tcp_nodelay(true);
  server_->set_default_headers({{"Content-Security-Policy", kContentPolicy},
                                {"X-Content-Type-Options", "nosniff"},
                                {"Referrer-Policy", "same-origin"},
                                {"Cross-Origin-Resource-Policy", "same-origin"},
                                {"Cache-Control", "no-store"}});
  // Before routing, so that no route can be added without it, and no stranger's body is read.
  server_->set_pre_routing_handler(
      [this, &access, owner_only = options.ServesOnlyItsOwner()](const httplib::Request& request,
                                                                 httplib::Response& response) {
        const auto serve = [&] {
          const bool reads = request.method == "GET" || request.method == "HEAD";
          if (reads && request.path == "/healthz") return false;
          if (owner_only && (!reads || request.path != "/metrics")) RequireOwner(request);
          if (site_.Serve(request, response)) return true;
          access.Identify(request.get_header_value("Authorization")).Require(Role::kRead);
          return false;
        };
        return Answered(serve, response) ? httplib::Server::HandlerResponse::Handled
                                         : httplib::Server::HandlerResponse::Unhandled;
      });
  server_->Get("/healthz", [](const httplib::Request&, httplib::Response& response) {
    response.set_content("ok\n", kPlainText);
  });
  server_->Get("/metrics", [&metrics](const httplib::Request&, httplib::Response& response) {
    response.set_content(metrics.AsText(), kMetricsText);
  });

  port_ = BindHttp(*server_, options.http);
  if (port_ < 0) throw InputError("cannot serve HTTP on " + options.http + "; is the port in use?");
  listener_ = std::jthread([this] { server_->listen_after_bind(); });
  // Until then it would not hear a stop.
  while (!server_->is_running()) std::this_thread::yield();
}

HttpServer::~HttpServer() { server_->stop(); }

}  // namespace assay::coordinator
