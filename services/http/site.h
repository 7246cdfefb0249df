// The dashboard over HTTP: its files for whoever is let in, and under /internal/ its data for those
// who may read.
#pragma once

#include "coordinator/access/access.h"
#include "coordinator/access/options.h"
#include "dashboard/views.h"
#include "http/sessions.h"

namespace httplib {
struct Request;
struct Response;
}  // namespace httplib

namespace assay::http {

// Thread-safe.
class Site {
 public:
  Site(const coordinator::Options& options, coordinator::Access& access,
       dashboard::StatusSource status);

  // False if the path is not the dashboard's. It reads no request's body. Throws what Access and
  // Views throw.
  bool Serve(const httplib::Request& request, httplib::Response& response);

 private:
  void ServeSession(const httplib::Request& request, httplib::Response& response);
  coordinator::Caller RequireReader(const httplib::Request& request);
  void RequireOwnHost(const httplib::Request& request) const;
  [[nodiscard]] std::string ServerAddress(const httplib::Request& request) const;

  const coordinator::Options options_;
  coordinator::Access& access_;
  Sessions sessions_;
  dashboard::Views views_;
};

}  // namespace assay::http
