// An HTTP request and its answer, as a handler sees them.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/network/socket_owners.h"

namespace assay {

inline constexpr const char* kPlainText = "text/plain; charset=utf-8";

// What lasts from one request of a connection to the next.
struct HttpPeer {
  int socket = -1;
  TcpEnd ours;
  TcpEnd theirs;
  // Whether it is this process's user or root, once that has been looked up.
  std::optional<bool> is_owner;

  // Looks it up the first time. Throws as UserOfPeer does.
  bool IsOwner();
};

struct HttpRequest {
  std::string method;
  // As it was sent, without the query. It may hold a credential, so it is never logged.
  std::string path;
  std::multimap<std::string, std::string> parameters;
  // By their names in lower case.
  std::map<std::string, std::string> headers;
  // Empty until a handler has asked for it.
  std::string body;
  HttpPeer* peer = nullptr;
  std::chrono::steady_clock::time_point arrived;

  // Empty if there is none.
  [[nodiscard]] std::string Header(const std::string& name) const;
  [[nodiscard]] bool OnlyReads() const { return method == "GET" || method == "HEAD"; }
  // Fills in the path and the parameters.
  void SetTarget(std::string_view target);
};

struct HttpAnswer;
using HttpHandler = std::function<HttpAnswer(const HttpRequest&)>;

struct HttpAnswer {
  int status = 200;
  std::string body;
  std::string type = kPlainText;
  std::map<std::string, std::string> headers;

  // If either is set, nothing is sent yet, and no thread waits. The first is called once the body
  // has been read. The second is called in half a second, unless the client has gone.
  HttpHandler with_body;
  HttpHandler later;
};

// A `%` that starts no escape stays as it is.
std::string PercentDecoded(std::string_view text);

// Serves the text in Prometheus's format. Requests that waited together share one reading.
HttpHandler MetricsPage(std::function<std::string()> read);

}  // namespace assay
