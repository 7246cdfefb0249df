// What both daemons' HTTP servers share.
#pragma once

#include <httplib.h>

#include <string>

#include "base/network/transport.h"

namespace assay {

inline constexpr const char* kPlainText = "text/plain; charset=utf-8";
inline constexpr const char* kMetricsText = "text/plain; version=0.0.4; charset=utf-8";

inline void SetConnectionLimits(httplib::Server& server, size_t threads) {
  // The library's own choice is SO_REUSEPORT, with which a second daemon would share the port.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.new_task_queue = [threads] { return new httplib::ThreadPool(threads); };
  // An idle connection holds a thread, and delays the shutdown.
  server.set_keep_alive_timeout(1);
}

// Returns the port, or -1.
inline int BindHttp(httplib::Server& server, const std::string& address) {
  std::string host = HostOf(address);
  if (host.empty()) return -1;
  if (host == "localhost") host = "127.0.0.1";
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  const int port = std::stoi(address.substr(address.rfind(':') + 1));
  if (port == 0) return server.bind_to_any_port(host);
  return server.bind_to_port(host, port) ? port : -1;
}

}  // namespace assay
