// Which user has a TCP socket of this machine. What sock_diag does not settle, as in gVisor, which
// lacks it, is read from the kernel's tables in /proc, and that takes milliseconds. Both functions
// throw std::system_error if a table exists and cannot be opened.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>

namespace assay {

struct TcpEnd {
  // Numeric: IPv4, or IPv6 without brackets.
  std::string host;
  int port = 0;
};

// The user at the other end of a connection. Nothing if no process here has that end open.
std::optional<uid_t> UserOfPeer(const TcpEnd& ours, const TcpEnd& peer);

// The users who listen where a connection to `end` could arrive, or have accepted one there.
std::set<uid_t> UsersServing(const TcpEnd& end);

// Root can read our files and memory, so refusing it would protect nothing.
bool IsUsOrRoot(uid_t user);

// The number, if the user has no name.
std::string LoginOf(uid_t user);

}  // namespace assay
