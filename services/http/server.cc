#include "http/server.h"

#include <spdlog/spdlog.h>

#include "base/errors.h"
#include "http/guard.h"
#include "http/site.h"

namespace assay::http {
namespace {

using coordinator::Role;

// Even if hostile text became markup, it could run nothing and send nothing away.
constexpr const char* kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

HttpAnswer Refusal(int status, const std::string& why) {
  return PlainRefusal(
      status, status == 401 ? "send a known token as \"Authorization: Bearer TOKEN\"" : why);
}

class HttpDoor {
 public:
  explicit HttpDoor(const coordinator::Inside& inside)
      : inside_(inside),
        site_(OpenSite(inside)),
        metrics_(MetricsPage(inside.metrics)),
        server_(inside.options.http, {.handle =
                                          [this](const HttpRequest& request) {
                                            return AnswerOrRefusal([&] { return Serve(request); },
                                                                   Refusal);
                                          },
                                      .standing_of = std::bind_front(&HttpDoor::StandingOf, this),
                                      .headers = {{"Content-Security-Policy", kContentPolicy},
                                                  {"X-Content-Type-Options", "nosniff"},
                                                  {"Referrer-Policy", "same-origin"},
                                                  {"Cross-Origin-Resource-Policy", "same-origin"},
                                                  {"Cache-Control", "no-store"}},
                                      .tls_certificate = inside.options.tls_certificate,
                                      .tls_key = inside.options.tls_key}) {
    spdlog::info("dashboard on {0}/ and metrics on {0}/metrics", UrlOf(inside.options, server_));
  }

 private:
  Standing StandingOf(const HttpRequest& request) const {
    const bool admitted =
        IsAdmitted(inside_, request, site_->AuthorizationOf(request), Role::kRead);
    if (request.OnlyReads() && request.path == "/healthz") return Standing::kProbe;
    if (request.OnlyReads() && request.path == "/metrics" &&
        (admitted || inside_.options.tokens.empty()))
      return Standing::kScrape;
    return admitted ? Standing::kAdmitted : Standing::kStranger;
  }

  HttpAnswer Serve(const HttpRequest& request) const {
    if (request.OnlyReads() && request.path == "/healthz") return {.body = "ok\n"};
    const bool is_scrape = request.OnlyReads() && request.path == "/metrics";
    if (!is_scrape) RequireOwner(inside_.options, request);
    if (std::optional<HttpAnswer> page = site_->Serve(request)) return std::move(*page);
    inside_.access.Identify(request.Header("authorization")).Require(Role::kRead);
    if (!is_scrape) throw NotFound("there is no such page");
    return metrics_(request);
  }

  const coordinator::Inside inside_;
  const std::unique_ptr<Site> site_;
  const HttpHandler metrics_;
  HttpServer server_;
};

}  // namespace

coordinator::Running Open(const coordinator::Inside& inside) {
  return inside.options.http.empty() ? nullptr : std::make_shared<HttpDoor>(inside);
}

}  // namespace assay::http
