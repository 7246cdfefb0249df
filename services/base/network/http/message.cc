#include "base/network/http/message.h"

#include <absl/strings/str_split.h>
#include <sys/socket.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <mutex>

namespace assay {

bool HttpPeer::IsOwner() {
  if (is_owner) return *is_owner;
  const std::optional<uid_t> user = UserOfPeer(ours, theirs);
  sockaddr address{};
  socklen_t size = sizeof address;
  // If the connection still stands, no other can have had its ports during the search.
  is_owner = user && IsUsOrRoot(*user) && getpeername(socket, &address, &size) == 0;
  return *is_owner;
}

std::string HttpRequest::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

void HttpRequest::SetTarget(std::string_view target) {
  path = target.substr(0, target.find('?'));
  if (path.size() == target.size()) return;
  std::string query(target.substr(path.size() + 1));
  std::ranges::replace(query, '+', ' ');
  for (const absl::string_view part : absl::StrSplit(query, '&', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> sides = absl::StrSplit(part, absl::MaxSplits('=', 1));
    parameters.emplace(PercentDecoded(sides.first), PercentDecoded(sides.second));
  }
}

std::string PercentDecoded(std::string_view text) {
  constexpr int kHexadecimal = 16;
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%' && i + 2 < text.size()) {
      const char* end = text.data() + i + 3;
      if (std::from_chars(end - 2, end, byte, kHexadecimal).ptr == end) {
        i += 2;
      } else {
        byte = '%';
      }
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

HttpHandler MetricsPage(std::function<std::string()> read) {
  struct Reading {
    std::mutex mutex;
    std::chrono::steady_clock::time_point begun;
    std::string text;
  };
  return [read = std::move(read), last = std::make_shared<Reading>()](const HttpRequest& request) {
    const std::lock_guard lock(last->mutex);
    if (last->begun <= request.arrived) {
      last->begun = std::chrono::steady_clock::now();
      last->text = read();
    }
    return HttpAnswer{.body = last->text, .type = "text/plain; version=0.0.4; charset=utf-8"};
  };
}

}  // namespace assay
