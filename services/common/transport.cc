#include "common/transport.h"

#include <arpa/inet.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/server_builder.h>

#include <charconv>

#include "common/bounds.h"
#include "common/errors.h"

namespace assay {
namespace {

// A server sends GOAWAY to clients that ping more often than it allows.
constexpr int kKeepaliveMs = 20'000;
// gRPC's own backoff grows to two minutes, which outlasts a lease.
constexpr int kFirstReconnectMs = 100;
constexpr int kLongestReconnectMs = 2'000;

// Empty for a Unix socket.
std::string HostOf(const std::string& address) {
  if (address.starts_with("unix:")) return "";
  const size_t colon = address.rfind(':');
  if (colon != std::string::npos && colon > 0) {
    const char* end = address.data() + address.size();
    uint16_t port = 0;
    const auto [stop, error] = std::from_chars(address.data() + colon + 1, end, port);
    if (error == std::errc() && stop == end && address.find('/') == std::string::npos) {
      return address.substr(0, colon);
    }
  }
  throw InputError("the address \"" + address + "\" is not HOST:PORT, such as 127.0.0.1:7420");
}

}  // namespace

bool IsLocal(const std::string& address) {
  const std::string host = HostOf(address);
  in_addr ipv4{};
  if (inet_pton(AF_INET, host.c_str(), &ipv4) == 1)
    return ntohl(ipv4.s_addr) >> 24 == IN_LOOPBACKNET;
  return host.empty() || host == "localhost" || host == "[::1]";
}

std::shared_ptr<grpc::Channel> Dial(const std::string& address) {
  HostOf(address);
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetMaxSendMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kFirstReconnectMs);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kLongestReconnectMs);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

void ConfigureServer(grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  builder.SetMaxSendMessageSize(kMaxMessageBytes);
  // Or a second coordinator could bind the same port and take half the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kKeepaliveMs / 2);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
}

}  // namespace assay
