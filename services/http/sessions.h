// Browsers that have signed in. A cookie goes to every port of a host, so it never holds a token.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <mutex>
#include <string>

#include "base/tokens.h"

namespace assay::http {

// Thread-safe. They end with the process.
class Sessions {
 public:
  static constexpr int kSeconds = 7 * 86400;
  // A further one ends the oldest of the same token.
  static constexpr int kMostAToken = 100;

  explicit Sessions(std::function<double()> clock) : clock_(std::move(clock)) {}

  // Returns a secret that stands for this Authorization header.
  std::string Begin(const std::string& authorization) {
    constexpr size_t kSecretBytes = 32;
    std::string secret = RandomToken(kSecretBytes);
    const double now = clock_();
    const std::lock_guard lock(mutex_);
    std::erase_if(sessions_, [&](const Session& session) { return session.expiry <= now; });
    const auto same = [&](const Session& session) {
      return session.authorization == authorization;
    };
    if (std::count_if(sessions_.begin(), sessions_.end(), same) == kMostAToken)
      sessions_.erase(std::find_if(sessions_.begin(), sessions_.end(), same));
    sessions_.push_back({Digest(secret), authorization, now + kSeconds});
    return secret;
  }

  // The header, which must be checked at each use, or "" if the secret is unknown or has expired.
  std::string Resolve(const std::string& secret) {
    // Only digests are compared, so the time that it takes tells nothing about a secret.
    const std::string digest = Digest(secret);
    const std::lock_guard lock(mutex_);
    for (const Session& session : sessions_) {
      if (session.digest == digest && session.expiry > clock_()) return session.authorization;
    }
    return "";
  }

  void End(const std::string& secret) {
    const std::string digest = Digest(secret);
    const std::lock_guard lock(mutex_);
    std::erase_if(sessions_, [&](const Session& session) { return session.digest == digest; });
  }

 private:
  struct Session {
    std::string digest;
    std::string authorization;
    double expiry = 0;
  };

  const std::function<double()> clock_;
  std::mutex mutex_;
  // Oldest first.
  std::deque<Session> sessions_;
};

}  // namespace assay::http
