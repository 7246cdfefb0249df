#include "base/network/transport.h"

#include <absl/synchronization/mutex.h>
#include <arpa/inet.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/server_builder.h>
#include <spdlog/fmt/fmt.h>

#include <charconv>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/files/small_files.h"
#include "base/pause.h"

namespace assay {
namespace {

// A server sends GOAWAY to clients that ping more often than it allows.
constexpr int kKeepaliveMs = 20'000;
// gRPC's own backoff grows to two minutes, which outlasts a lease.
constexpr int kFirstReconnectMs = 100;
constexpr int kLongestReconnectMs = 2'000;
constexpr int kMostIdleThreads = 256;
constexpr int kWindowBytes = 2 << 20;

// Debian's Abseil otherwise keeps a graph of all of gRPC's locks, under one lock of its own.
void SkipDeadlockDetection() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

bool IsTrustedToServe(uid_t user) {
  const char* named = std::getenv("ASSAY_SERVER_USER");
  return IsUsOrRoot(user) ||
         (named != nullptr && (named == std::to_string(user) || named == LoginOf(user)));
}

// Anyone can take a free port, and would get our sources or hand our worker jobs.
void RequireTrustedUsers(const std::string& address, const std::vector<TcpEnd>& ends) {
  for (const TcpEnd& end : ends) {
    for (const uid_t user : UsersServing(end)) {
      if (IsTrustedToServe(user)) continue;
      throw InputError(fmt::format(
          "{0} belongs to the user {1}; start your own coordinator on another port, or set "
          "ASSAY_SERVER_USER={1} if you mean to use theirs",
          address, LoginOf(user)));
    }
  }
}

grpc_connectivity_state StateOf(grpc::Channel& channel) {
  return channel.GetState(/*try_to_connect=*/false);
}

// On loopback an attempt ends at once, unless something listens and does not answer.
grpc_connectivity_state StateAfterConnecting(grpc::Channel& channel) {
  const auto deadline = InSeconds(1);
  for (;;) {
    const grpc_connectivity_state state = channel.GetState(/*try_to_connect=*/true);
    const bool under_way = state == GRPC_CHANNEL_IDLE || state == GRPC_CHANNEL_CONNECTING;
    if (!under_way || !channel.WaitForStateChange(state, deadline)) return state;
  }
}

}  // namespace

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

bool IsLocal(const std::string& address) {
  const std::string host = HostOf(address);
  in_addr ipv4{};
  if (inet_pton(AF_INET, host.c_str(), &ipv4) == 1)
    return ntohl(ipv4.s_addr) >> 24 == IN_LOOPBACKNET;
  return host.empty() || host == "localhost" || host == "[::1]";
}

std::vector<TcpEnd> LoopbackEndsOf(const std::string& address) {
  const std::string host = HostOf(address);
  if (host.empty() || !IsLocal(address)) return {};
  const int port = std::stoi(address.substr(host.size() + 1));
  if (host == "localhost") return {{"127.0.0.1", port}, {"::1", port}};
  return {{host == "[::1]" ? "::1" : host, port}};
}

Connection::Connection(Endpoint endpoint)
    : endpoint_(std::move(endpoint)),
      tls_((!IsLocal(address()) && !endpoint_.credentials.token.empty()) ||
           !endpoint_.credentials.ca_file.empty()) {
  SkipDeadlockDetection();
  const Credentials& credentials = endpoint_.credentials;
  // gRPC aborts on metadata that is not printable.
  if (!std::all_of(credentials.token.begin(), credentials.token.end(),
                   [](unsigned char byte) { return byte > ' ' && byte <= '~'; })) {
    throw InputError("a token is one word of ASCII, as `assay token` prints it");
  }
  grpc::SslCredentialsOptions trust;
  if (!credentials.ca_file.empty())
    trust.pem_root_certs = ReadPem(credentials.ca_file, "CERTIFICATE");

  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetMaxSendMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kFirstReconnectMs);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kLongestReconnectMs);
  channel_ = grpc::CreateCustomChannel(
      address(), tls_ ? grpc::SslCredentials(trust) : grpc::InsecureChannelCredentials(),
      arguments);
}

void Connection::Sign(grpc::ClientContext& context) const {
  const std::string& token = endpoint_.credentials.token;
  if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
  if (token.empty() && !tls_) RequireTrustedServer();
}

void Connection::RequireTrustedServer() const {
  const std::vector<TcpEnd> ends = LoopbackEndsOf(address());
  if (ends.empty() || (server_is_checked_ && StateOf(*channel_) == GRPC_CHANNEL_READY)) return;
  server_is_checked_ = false;
  // It connects first, since a port that is free during the check could be taken before the call.
  grpc_connectivity_state state{};
  do {
    state = StateAfterConnecting(*channel_);
    RequireTrustedUsers(address(), ends);
  } while (StateOf(*channel_) != state);
  server_is_checked_ = state == GRPC_CHANNEL_READY;
}

bool Connection::PauseAndReconnect(const std::stop_token& stop, double seconds) const {
  // A stop request cannot cut gRPC's wait short.
  constexpr std::chrono::milliseconds kSlice(50);
  const auto start = std::chrono::steady_clock::now();
  const auto seconds_left = [&] {
    return seconds -
           std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  while (!stop.stop_requested() && seconds_left() > 0) {
    if (StateOf(*channel_) != GRPC_CHANNEL_READY) server_is_checked_ = false;
    if (channel_->WaitForConnected(std::chrono::system_clock::now() + kSlice)) break;
  }
  return Pause(stop, seconds_left());
}

std::string Connection::Advice() const {
  return tls_ ? "check that it runs with --tls-cert, that the certificate names " +
                    HostOf(address()) + ", and that --tls-ca names its authority"
              : "check that it runs; if it uses TLS, name its authority with --tls-ca";
}

void ConfigureServer(grpc::ServerBuilder& builder) {
  SkipDeadlockDetection();
  // With the usual two, nearly every call of a busy fleet starts a thread and ends it.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kMostIdleThreads);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  builder.SetMaxSendMessageSize(kMaxMessageBytes);
  // Or a second coordinator could bind the same port and take half the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kKeepaliveMs / 2);
  // The window would grow with the link's speed, and a submission would pile up ahead of the disk.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  // Or the calls of a client whose network has gone would hold their threads for hours.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 3 * kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
}

}  // namespace assay
