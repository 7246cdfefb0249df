#include "http/guard.h"

#include "base/network/transport.h"
#include "store/database.h"

namespace assay::http {

void RequireOwner(const coordinator::Options& options, const HttpRequest& request) {
  if (options.ServesOnlyItsOwner() && !request.peer->IsOwner())
    throw coordinator::Forbidden(coordinator::kOnlyTheOwner);
}

void RequireLocalName(const coordinator::Options& options, const HttpRequest& request) {
  if (!options.ServesOnlyItsOwner()) return;
  const std::string address = HostAsked(request) + ":0";
  // A host that is called "unix" would be taken for a socket.
  if (!HostOf(address).empty() && IsLocal(address)) return;
  throw InputError("without --tokens or --allow-unauthenticated, ask for localhost or 127.0.0.1");
}

bool IsAdmitted(const coordinator::Inside& inside, const HttpRequest& request,
                const std::string& authorization, coordinator::Role role) try {
  if (inside.options.ServesOnlyItsOwner()) return request.peer->is_owner.value_or(false);
  return inside.access.Identify(authorization).roles.contains(role);
} catch (const std::exception&) {
  return false;
}

std::string HostAsked(const HttpRequest& request) {
  const std::string host = request.Header("host");
  return host.ends_with(']') ? host : host.substr(0, host.rfind(':'));
}

HttpAnswer AnswerOrRefusal(const std::function<HttpAnswer()>& handler,
                           const decltype(HttpSite::refusal)& refusal) try {
  return handler();
} catch (const coordinator::Unauthenticated& error) {
  HttpAnswer answer = refusal(401, error.what());
  answer.headers["WWW-Authenticate"] = "Bearer";
  return answer;
} catch (const coordinator::Forbidden& error) {
  return refusal(403, error.what());
} catch (const coordinator::Unavailable& error) {
  return refusal(503, error.what());
} catch (const store::NoRoom& error) {
  return refusal(503, error.what());
} catch (const NotFound& error) {
  return refusal(404, error.what());
} catch (const InputError& error) {
  return refusal(400, error.what());
}

std::string UrlOf(const coordinator::Options& options, const HttpServer& server) {
  return (options.tls_certificate.empty() ? "http://" : "https://") + server.address();
}

}  // namespace assay::http
