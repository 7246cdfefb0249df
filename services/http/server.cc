#include "http/server.h"

#include <spdlog/spdlog.h>

#include "base/network/http_listener.h"
#include "base/network/socket_owners.h"
#include "http/site.h"

namespace assay::http {
namespace {

constexpr size_t kMaxBodyBytes = 4096;
constexpr size_t kThreads = 32;

std::unique_ptr<httplib::Server> NewServer(const coordinator::Options& options) {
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
  if (!user || !IsUsOrRoot(*user)) throw coordinator::Forbidden(coordinator::kOnlyTheOwner);
}

// Returns whether the request has been answered, by `serve` or with the reason that it threw.
bool Answered(const std::function<bool()>& serve, httplib::Response& response) {
  const auto refuse = [&](int status, const std::string& why) {
    response.status = status;
    response.set_content(why + '\n', kPlainText);
  };
  try {
    if (!serve()) return false;
  } catch (const coordinator::Unauthenticated&) {
    response.set_header("WWW-Authenticate", "Bearer");
    refuse(401, "send a known token as \"Authorization: Bearer TOKEN\"");
  } catch (const coordinator::Unavailable& error) {
    refuse(503, error.what());
  } catch (const coordinator::Forbidden& error) {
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

class HttpDoor {
 public:
  explicit HttpDoor(const coordinator::Inside& inside)
      : site_(OpenSite(inside)), server_(NewServer(inside.options)) {
    const coordinator::Options& options = inside.options;
    if (!server_->is_valid()) {
      throw InputError("cannot use the certificate " + options.tls_certificate + " with the key " +
                       options.tls_key);
    }
    server_->set_payload_max_length(kMaxBodyBytes);
    server_->set_tcp_nodelay(true);
    server_->set_default_headers({{"Content-Security-Policy", kContentPolicy},
                                  {"X-Content-Type-Options", "nosniff"},
                                  {"Referrer-Policy", "same-origin"},
                                  {"Cross-Origin-Resource-Policy", "same-origin"},
                                  {"Cache-Control", "no-store"}});
    // Before routing, so that no route can be added without it, and no stranger's body is read.
    server_->set_pre_routing_handler(
        [this, &access = inside.access, owner_only = options.ServesOnlyItsOwner()](
            const httplib::Request& request, httplib::Response& response) {
          const auto serve = [&] {
            const bool reads = request.method == "GET" || request.method == "HEAD";
            if (reads && request.path == "/healthz") return false;
            if (owner_only && (!reads || request.path != "/metrics")) RequireOwner(request);
            if (site_(request, response)) return true;
            access.Identify(request.get_header_value("Authorization"))
                .Require(coordinator::Role::kRead);
            return false;
          };
          return Answered(serve, response) ? httplib::Server::HandlerResponse::Handled
                                           : httplib::Server::HandlerResponse::Unhandled;
        });
    server_->Get("/healthz", [](const httplib::Request&, httplib::Response& response) {
      response.set_content("ok\n", kPlainText);
    });
    server_->Get("/metrics",
                 [metrics = inside.metrics](const httplib::Request&, httplib::Response& response) {
                   response.set_content(metrics(), kMetricsText);
                 });

    listener_.emplace(*server_, options.http, kThreads);
    spdlog::info("dashboard on {0}://{1}/ and metrics on {0}://{1}/metrics",
                 options.tls_certificate.empty() ? "http" : "https", listener_->address());
  }

 private:
  Site site_;
  std::unique_ptr<httplib::Server> server_;
  std::optional<HttpListener> listener_;
};

}  // namespace

coordinator::Running Open(const coordinator::Inside& inside) {
  return inside.options.http.empty() ? nullptr : std::make_shared<HttpDoor>(inside);
}

}  // namespace assay::http
