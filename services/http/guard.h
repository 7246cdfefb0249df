// Who is let in at a coordinator's HTTP ports, and how the others are told.
#pragma once

#include "base/network/http/server.h"
#include "coordinator/coordinator.h"

namespace assay::http {

// Both do nothing unless the coordinator serves only its owner. The first throws Forbidden for
// another user. The second throws InputError unless the request names a loopback host: the owner's
// browser is let in, so any web page could be, by pointing its own name at loopback.
void RequireOwner(const coordinator::Options& options, const HttpRequest& request);
void RequireLocalName(const coordinator::Options& options, const HttpRequest& request);

// Whether it is known by now, without a search, to have the role.
bool IsAdmitted(const coordinator::Inside& inside, const HttpRequest& request,
                const std::string& authorization, coordinator::Role role);

// Without its port.
std::string HostAsked(const HttpRequest& request);

// The handler's answer, or the refusal that fits what it throws.
HttpAnswer AnswerOrRefusal(const std::function<HttpAnswer()>& handler,
                           const decltype(HttpSite::refusal)& refusal);

// With the scheme, and no path.
std::string UrlOf(const coordinator::Options& options, const HttpServer& server);

}  // namespace assay::http
