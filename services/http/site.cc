#include "http/site.h"

#include <spdlog/fmt/fmt.h>

#include "base/clock.h"
#include "base/errors.h"
#include "base/network/transport.h"
#include "base/tokens.h"
#include "dashboard/assets.h"
#include "dashboard/views.h"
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

// The library would compress a plain body with Brotli at its slowest, which takes longer than all
// the rest.
void SendUncompressed(std::string body, const char* type, httplib::Response& response) {
  const size_t size = body.size();
  response.set_content_provider(
      size, type, [text = std::move(body)](size_t offset, size_t length, httplib::DataSink& sink) {
        return offset < text.size() &&
               sink.write(text.data() + offset, std::min(length, text.size() - offset));
      });
}

// Without its port.
std::string HostAsked(const httplib::Request& request) {
  const std::string host = request.get_header_value("Host");
  return host.ends_with(']') ? host : host.substr(0, host.rfind(':'));
}

// Coordinators on one host share a browser's cookies, so each has a name of its own.
std::string CookieName(const httplib::Request& request) {
  constexpr size_t kDigits = 8;
  return "assay_" + Digest(request.get_header_value("Host")).substr(0, kDigits);
}

std::string SecretIn(const httplib::Request& request) {
  const std::string cookies = "; " + request.get_header_value("Cookie");
  const std::string lead = "; " + CookieName(request) + "=";
  const size_t found = cookies.find(lead);
  if (found == std::string::npos) return "";
  const size_t start = found + lead.size();
  return cookies.substr(start, cookies.find(';', start) - start);
}

class Pages {
 public:
  explicit Pages(const coordinator::Inside& inside)
      : options_(inside.options),
        access_(inside.access),
        sessions_(SystemTime),
        views_(dashboard::OpenViews(options_.database, inside.status)) {}

  bool Serve(const httplib::Request& request, httplib::Response& response) {
    const bool reads = request.method == "GET" || request.method == "HEAD";
    for (const Asset& asset : kAssets) {
      if (!reads || request.path != asset.path) continue;
      SendUncompressed(asset.text, asset.type, response);
      return true;
    }
    if (!request.path.starts_with(kDataPath)) return false;
    RequireOwnHost(request);
    const std::string view = request.path.substr(kDataPath.size());
    if (view == "session") {
      ServeSession(request, response);
      return true;
    }
    const dashboard::Visitor visitor{RequireReader(request).name, ServerAddress(request),
                                     options_.tokens.empty() && IsLocal(options_.listen)};
    if (!reads) throw InputError("the dashboard only reads");
    SendUncompressed(views_(view, request.params, visitor), "application/json", response);
    return true;
  }

 private:
  // Another site can send neither an Authorization header nor a DELETE, so it can sign nobody in or
  // out.
  void ServeSession(const httplib::Request& request, httplib::Response& response) {
    const auto set_cookie = [&](const std::string& secret, int seconds) {
      // A proxy may be what adds the TLS.
      const bool secure = !options_.tls_certificate.empty() ||
                          request.get_header_value("Origin").starts_with("https:");
      response.set_header(
          "Set-Cookie",
          fmt::format("{}={}; Max-Age={}; HttpOnly; SameSite=Strict{}", CookieName(request), secret,
                      seconds, secure ? "; Secure" : ""));
    };
    if (request.method == "POST") {
      const std::string authorization = request.get_header_value("Authorization");
      access_.Identify(authorization).Require(coordinator::Role::kRead);
      if (!options_.tokens.empty()) set_cookie(sessions_.Begin(authorization), Sessions::kSeconds);
    } else if (request.method == "DELETE") {
      sessions_.End(SecretIn(request));
      set_cookie("", 0);
    } else {
      throw InputError("a session is begun with POST and ended with DELETE");
    }
    response.set_content("ok\n", "text/plain; charset=utf-8");
  }

  coordinator::Caller RequireReader(const httplib::Request& request) {
    const std::string session = sessions_.Resolve(SecretIn(request));
    coordinator::Caller caller =
        access_.Identify(session.empty() ? request.get_header_value("Authorization") : session);
    caller.Require(coordinator::Role::kRead);
    return caller;
  }

  // The owner's browser is let in, so any web page could be, by pointing its own name at loopback.
  void RequireOwnHost(const httplib::Request& request) const {
    if (!options_.ServesOnlyItsOwner()) return;
    const std::string address = HostAsked(request) + ":0";
    // A host that is called "unix" would be taken for a socket.
    if (!HostOf(address).empty() && IsLocal(address)) return;
    throw InputError(
        "without --tokens or --allow-unauthenticated, open the dashboard as localhost or "
        "127.0.0.1");
  }

  [[nodiscard]] std::string ServerAddress(const httplib::Request& request) const {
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

Site OpenSite(const coordinator::Inside& inside) {
  return std::bind_front(&Pages::Serve, std::make_shared<Pages>(inside));
}

}  // namespace assay::http
