// The HTTP server behind every port of both daemons. One thread reads and writes for all of a
// port's connections, so a slow or idle one holds only its descriptor.
#pragma once

#include <memory>

#include "base/network/http/message.h"

namespace assay {

// Each has a lane of its own. The first two are for cheap answers, and are never refused for a
// crowd.
enum class Standing { kProbe, kScrape, kAdmitted, kStranger };

inline HttpAnswer PlainRefusal(int status, const std::string& why) { return {status, why + '\n'}; }

struct HttpSite {
  // Must be thread-safe. What it throws is answered with 500.
  HttpHandler handle;
  // Of a request's head. It runs on the port's one thread, so it must neither wait nor throw.
  std::function<Standing(const HttpRequest&)> standing_of;
  // Words the server's own refusals: 400, 413, 431, 500 and 503.
  std::function<HttpAnswer(int status, const std::string& why)> refusal = PlainRefusal;
  // For every answer.
  std::map<std::string, std::string> headers;
  // PEM files. Both or neither.
  std::string tls_certificate;
  std::string tls_key;
  size_t max_body_bytes = 4096;
  // These three hold for admitted callers.
  int threads = 2;
  std::chrono::seconds longest_idle{5};
  std::chrono::seconds longest_wait{2};
};

// Serves from construction to destruction.
class HttpServer {
 public:
  // Port 0 takes any free port. Throws InputError if the address or certificate cannot be used.
  HttpServer(const std::string& address, HttpSite site);
  ~HttpServer();

  // HOST:PORT, with the port that it took.
  [[nodiscard]] const std::string& address() const { return address_; }

 private:
  class Port;
  std::unique_ptr<Port> port_;
  std::string address_;
};

}  // namespace assay
