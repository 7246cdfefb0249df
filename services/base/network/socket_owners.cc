#include "base/network/socket_owners.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <pwd.h>
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <functional>
#include <sstream>
#include <system_error>

#include "base/files/descriptor.h"

namespace assay {
namespace {

// Ends are spelt as the IPv6 table has them, so that an IPv4 socket equals its mapped twin.
struct OpenSocket {
  std::string local;
  std::string remote;
  int state = 0;
  uid_t user = 0;
};

// Writes four words. False if the host is no address.
bool AsIpv6(const TcpEnd& end, uint32_t* words) {
  const bool is_ipv6 = end.host.find(':') != std::string::npos;
  return inet_pton(AF_INET6, ((is_ipv6 ? "" : "::ffff:") + end.host).c_str(), words) == 1;
}

std::string Spelling(const TcpEnd& end) {
  std::array<uint32_t, 4> words{};
  if (!AsIpv6(end, words.data())) return "";
  return fmt::format("{:08X}:{:04X}", fmt::join(words, ""), end.port);
}

// Asks for the one socket, which takes microseconds however many there are.
std::optional<uid_t> UserBySockDiag(const TcpEnd& local, const TcpEnd& remote) {
  struct {
    nlmsghdr head;
    inet_diag_req_v2 body;
  } question{{.nlmsg_len = sizeof question,
              .nlmsg_type = SOCK_DIAG_BY_FAMILY,
              .nlmsg_flags = NLM_F_REQUEST},
             {.sdiag_family = AF_INET6,
              .sdiag_protocol = IPPROTO_TCP,
              .id = {.idiag_sport = htons(local.port),
                     .idiag_dport = htons(remote.port),
                     .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  struct {
    nlmsghdr head;
    inet_diag_msg body;
  } answer{};
  const wire::Descriptor link(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!AsIpv6(local, question.body.id.idiag_src) || !AsIpv6(remote, question.body.id.idiag_dst) ||
      send(link.get(), &question, sizeof question, 0) < 0 ||
      recv(link.get(), &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer ||
      answer.head.nlmsg_type != SOCK_DIAG_BY_FAMILY || answer.body.idiag_state != TCP_ESTABLISHED ||
      answer.body.idiag_inode == 0)
    return std::nullopt;
  return answer.body.idiag_uid;
}

// Stops at the first socket for which `is_last` holds.
void VisitOpenSockets(const std::function<bool(const OpenSocket&)>& is_last) {
  const std::string mapped = fmt::format("{:016X}{:08X}", 0, htonl(0xFFFF));
  for (const auto& [path, prefix] :
       {std::pair{"/proc/self/net/tcp", mapped}, std::pair{"/proc/self/net/tcp6", std::string()}}) {
    std::ifstream table(path);
    if (!table && errno != ENOENT) throw std::system_error(errno, std::generic_category(), path);
    for (std::string line; std::getline(table, line);) {
      OpenSocket socket;
      std::string other;
      uint64_t inode = 0;
      std::istringstream(line) >> other >> socket.local >> socket.remote >> std::hex >>
          socket.state >> other >> other >> other >> std::dec >> socket.user >> other >> inode;
      // The heading, or a socket that no process has open, which can read as root's.
      if (inode == 0) continue;
      socket.local.insert(0, prefix);
      socket.remote.insert(0, prefix);
      if (is_last(socket)) return;
    }
  }
}

}  // namespace

std::optional<uid_t> UserOfPeer(const TcpEnd& ours, const TcpEnd& peer) {
  const std::string local = Spelling(peer);
  const std::string remote = Spelling(ours);
  std::optional<uid_t> user = UserBySockDiag(peer, ours);
  // A table is read a page at a time, and can skip a row if its neighbour goes in between.
  for (int look = 0; look < 2 && !user; ++look) {
    VisitOpenSockets([&](const OpenSocket& socket) {
      // One that is still connecting has only taken over the port.
      if (socket.local == local && socket.remote == remote && socket.state != TCP_SYN_SENT)
        user = socket.user;
      return user.has_value();
    });
  }
  return user;
}

std::set<uid_t> UsersServing(const TcpEnd& end) {
  std::set<std::string> places{Spelling(end), Spelling({"::", end.port})};
  if (end.host.find(':') == std::string::npos) places.insert(Spelling({"0.0.0.0", end.port}));
  std::set<uid_t> users;
  VisitOpenSockets([&](const OpenSocket& socket) {
    if (places.contains(socket.local)) users.insert(socket.user);
    return false;
  });
  return users;
}

bool IsUsOrRoot(uid_t user) { return user == geteuid() || user == 0; }

std::string LoginOf(uid_t user) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  getpwuid_r(user, &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(user);
}

}  // namespace assay
