#include "http/site.h"

#include <spdlog/fmt/fmt.h>

#include "base/clock.h"
#include "base/errors.h"
#include "base/network/transport.h"
#include "base/tokens.h"
#include "dashboard/assets.h"
#include "dashboard/views.h"
#include "http/guard.h"
#include "http/sessions.h"

namespace assay::http {
namespace {

constexpr std::string_view kDataPath = "/internal/";

struct Asset {
  std::string_view path;
  const char* type;
  const char* text;
};

constexpr std::array kAssets{
    Asset{"/", "text/html; charset=utf-8", dashboard::kPageText},
    Asset{"/app.js", "text/javascript; charset=utf-8", dashboard::kScriptText},
    Asset{"/app.css", "text/css; charset=utf-8", dashboard::kStyleText},
    Asset{"/icon.svg", "image/svg+xml", dashboard::kIconText}};

// Coordinators on one host share a browser's cookies, so each has a name of its own.
std::string CookieName(const HttpRequest& request) {
  constexpr size_t kDigits = 8;
  return "assay_" + Digest(request.Header("host")).substr(0, kDigits);
}

std::string SecretIn(const HttpRequest& request) {
  const std::string cookies = "; " + request.Header("cookie");
  const std::string lead = "; " + CookieName(request) + "=";
  const size_t found = cookies.find(lead);
  if (found == std::string::npos) return "";
  const size_t start = found + lead.size();
  return cookies.substr(start, cookies.find(';', start) - start);
}

class Pages : public Site {
 public:
  explicit Pages(const coordinator::Inside& inside)
      : options_(inside.options),
        access_(inside.access),
        sessions_(SystemTime),
        views_(dashboard::OpenViews(options_.database, inside.status)) {}

  std::optional<HttpAnswer> Serve(const HttpRequest& request) override {
    for (const Asset& asset : kAssets) {
      if (request.OnlyReads() && request.path == asset.path)
        return HttpAnswer{.body = asset.text, .type = asset.type};
    }
    if (!request.path.starts_with(kDataPath)) return std::nullopt;
    RequireLocalName(options_, request);
    const std::string view = request.path.substr(kDataPath.size());
    if (view == "session") return ServeSession(request);
    const coordinator::Caller caller = access_.Identify(AuthorizationOf(request));
    caller.Require(coordinator::Role::kRead);
    const dashboard::Visitor visitor{caller.name, ServerAddress(request),
                                     options_.tokens.empty() && IsLocal(options_.listen)};
    if (!request.OnlyReads()) throw InputError("the dashboard only reads");
    return HttpAnswer{.body = views_(view, request.parameters, visitor),
                      .type = "application/json"};
  }

  std::string AuthorizationOf(const HttpRequest& request) override {
    const std::string secret = SecretIn(request);
    const std::string session = secret.empty() ? "" : sessions_.Resolve(secret);
    return session.empty() ? request.Header("authorization") : session;
  }

 private:
  // Another site can send neither an Authorization header nor a DELETE, so it can sign nobody in or
  // out.
  HttpAnswer ServeSession(const HttpRequest& request) {
    HttpAnswer answer{.body = "ok\n"};
    const auto set_cookie = [&](const std::string& secret, int seconds) {
      // A proxy may be what adds the TLS.
      const bool secure =
          !options_.tls_certificate.empty() || request.Header("origin").starts_with("https:");
      answer.headers["Set-Cookie"] =
          fmt::format("{}={}; Max-Age={}; HttpOnly; SameSite=Strict{}", CookieName(request), secret,
                      seconds, secure ? "; Secure" : "");
    };
    if (request.method == "POST") {
      const std::string authorization = request.Header("authorization");
      access_.Identify(authorization).Require(coordinator::Role::kRead);
      if (!options_.tokens.empty()) set_cookie(sessions_.Begin(authorization), Sessions::kSeconds);
    } else if (request.method == "DELETE") {
      sessions_.End(SecretIn(request));
      set_cookie("", 0);
    } else {
      throw InputError("a session is begun with POST and ended with DELETE");
    }
    return answer;
  }

  [[nodiscard]] std::string ServerAddress(const HttpRequest& request) const {
    const std::string& listen = options_.listen;
    const std::string host = HostOf(listen);
    if (host.empty()) return listen;
    const std::string port = listen.substr(host.size());
    if (port == ":0") return "";
    return host == "0.0.0.0" || host == "[::]" ? HostAsked(request) + port : listen;
  }

  const coordinator::Options options_;
  coordinator::Access& access_;
  Sessions sessions_;
  dashboard::Views views_;
};

}  // namespace

std::unique_ptr<Site> OpenSite(const coordinator::Inside& inside) {
  return std::make_unique<Pages>(inside);
}

}  // namespace assay::http
