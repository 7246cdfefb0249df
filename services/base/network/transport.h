// gRPC settings that both ends must agree on.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "base/network/socket_owners.h"

namespace grpc {
class Channel;
class ClientContext;
class ServerBuilder;
}  // namespace grpc

namespace assay {

// What a client shows and trusts.
struct Credentials {
  std::string token;
  // The PEM file of the authority that signed the coordinator's certificate.
  std::string ca_file;
};

struct Endpoint {
  // HOST:PORT or unix:PATH.
  std::string address;
  Credentials credentials;
};

// Uses TLS if an authority is named, or if a token would otherwise leave this machine in the clear.
// It then trusts the system's authorities.
class Connection {
 public:
  // Throws InputError if the address has neither form, or the credentials cannot be used.
  explicit Connection(Endpoint endpoint);

  [[nodiscard]] const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  [[nodiscard]] const std::string& address() const { return endpoint_.address; }

  // Adds the token, if there is one. With neither that nor TLS, throws InputError if the address is
  // a loopback port of another user's, unless that is root or $ASSAY_SERVER_USER.
  void Sign(grpc::ClientContext& context) const;

  // As assay::Pause, but restores a lost connection meanwhile. Unless a thread waits on the
  // channel, gRPC takes only one step of that every 5 s, and a call that is refused does not wait.
  [[nodiscard]] bool PauseAndReconnect(const std::stop_token& stop, double seconds) const;

  // What to check if nothing answers.
  [[nodiscard]] std::string Advice() const;

 private:
  void RequireTrustedServer() const;

  Endpoint endpoint_;
  bool tls_;
  std::shared_ptr<grpc::Channel> channel_;
  // Whether the server's user has been checked since the channel last connected.
  mutable std::atomic<bool> server_is_checked_ = false;
};

void ConfigureServer(grpc::ServerBuilder& builder);

// Of HOST:PORT, or empty for unix:PATH. Throws InputError if the address has neither form.
std::string HostOf(const std::string& address);

// Whether only this machine can connect there. Throws InputError as HostOf does.
bool IsLocal(const std::string& address);

// Where an address leads: localhost to two places, and unix:PATH or another machine to none.
std::vector<TcpEnd> LoopbackEndsOf(const std::string& address);

inline std::chrono::system_clock::time_point InSeconds(int seconds) {
  return std::chrono::system_clock::now() + std::chrono::seconds(seconds);
}

}  // namespace assay
