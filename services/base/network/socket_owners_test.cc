#include "base/network/socket_owners.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netdb.h>
#include <unistd.h>

#include "base/files/descriptor.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// `attach` is bind or connect. The result is closed if that fails.
wire::Descriptor SocketAt(const TcpEnd& end, int (*attach)(int, const sockaddr*, socklen_t)) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(end.host.c_str(), std::to_string(end.port).c_str(), &hints, &found) != 0)
    return {};
  wire::Descriptor made(socket(found->ai_family, SOCK_STREAM, 0));
  if (attach(made.get(), found->ai_addr, found->ai_addrlen) != 0) made.Close();
  freeaddrinfo(found);
  return made;
}

int LocalPortOf(const wire::Descriptor& socket) {
  sockaddr_in6 address{};  // Both families have the port in the same place.
  socklen_t size = sizeof address;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

// The host that is listened on, and the one that is dialled.
class SocketOwners : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  void SetUp() override {
    listener_ = SocketAt({host_, 0}, bind);
    listen(listener_.get(), 1);
    server_ = {host_, LocalPortOf(listener_)};
    dialler_ = SocketAt({GetParam().second, server_.port}, connect);
    if (dialler_.get() < 0) GTEST_SKIP() << "needs IPv6";
    accepted_ = wire::Descriptor(accept(listener_.get(), nullptr, nullptr));
    client_ = {host_, LocalPortOf(dialler_)};
  }

  const std::string host_ = GetParam().first;
  wire::Descriptor listener_;
  wire::Descriptor dialler_;
  wire::Descriptor accepted_;
  TcpEnd server_;
  TcpEnd client_;
};

TEST_P(SocketOwners, APeerIsKnownByBothEndsAndOnlyWhileItIsOpen) {
  EXPECT_EQ(UserOfPeer(server_, client_), geteuid());
  EXPECT_EQ(UserOfPeer({"127.0.0.2", server_.port}, client_), std::nullopt);
  EXPECT_EQ(UserOfPeer({host_, 0}, client_), std::nullopt);
  EXPECT_EQ(UserOfPeer(server_, {"", client_.port}), std::nullopt);
  shutdown(dialler_.get(), SHUT_WR);
  EXPECT_EQ(UserOfPeer(server_, client_), geteuid());
  dialler_.Close();
  EXPECT_EQ(UserOfPeer(server_, client_), std::nullopt);
  accepted_.Close();  // The peer's end is now in TIME_WAIT.
  EXPECT_EQ(UserOfPeer(server_, client_), std::nullopt);
}

TEST_P(SocketOwners, APortIsServedUntilItsLastConnectionIsClosed) {
  EXPECT_THAT(UsersServing(server_), ElementsAre(geteuid()));
  EXPECT_THAT(UsersServing({"127.0.0.2", server_.port}), IsEmpty());
  listener_.Close();
  EXPECT_THAT(UsersServing(server_), ElementsAre(geteuid()));
  accepted_.Close();
  EXPECT_THAT(UsersServing(server_), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Families, SocketOwners,
                         testing::Values(std::pair{"127.0.0.1", "127.0.0.1"},
                                         std::pair{"127.0.0.1", "::ffff:127.0.0.1"},
                                         std::pair{"::1", "::1"}));

}  // namespace
}  // namespace assay
