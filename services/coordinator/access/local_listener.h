// Accepts connections on a local address, and tells which are from the coordinator's owner.
#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/files/descriptor.h"

namespace assay::coordinator {

class LocalListener {
 public:
  // Is given a socket that does not block, and must close it.
  using Take = std::function<void(int socket, bool is_owners)>;

  // For an address that IsLocal. Throws InputError if it cannot be used.
  explicit LocalListener(const std::string& address);
  ~LocalListener();

  // 0 for unix:PATH.
  [[nodiscard]] int port() const { return port_; }

  void AcceptUntil(const std::stop_token& stop, const Take& take) const;

 private:
  void ListenAtPath(const std::string& path);
  void ListenOnHost(const std::string& host);

  std::vector<wire::Descriptor> sockets_;
  std::string path_;
  int port_ = 0;
};

}  // namespace assay::coordinator
