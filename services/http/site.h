// The dashboard over HTTP: its files for whoever is let in, and under /internal/ its data for those
// who may read.
#pragma once

#include "base/network/http/message.h"
#include "coordinator/coordinator.h"

namespace assay::http {

// Thread-safe.
class Site {
 public:
  virtual ~Site() = default;

  // Nothing if the path is not the dashboard's. Throws what Access and Views throw.
  virtual std::optional<HttpAnswer> Serve(const HttpRequest& request) = 0;
  // What its cookie stands for, or else its own Authorization header.
  virtual std::string AuthorizationOf(const HttpRequest& request) = 0;
};

std::unique_ptr<Site> OpenSite(const coordinator::Inside& inside);

}  // namespace assay::http
