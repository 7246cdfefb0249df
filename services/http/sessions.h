// Browsers that have signed in. A cookie goes to every port of a host, so it never holds a token.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <string>

namespace assay::http {

// Thread-safe. They end with the process.
class Sessions {
 public:
  static constexpr int kSeconds = 7 * 86400;
  // A further one ends the oldest of the same token.
  static constexpr int kMostAToken = 100;

  explicit Sessions(std::function<double()> clock) : clock_(std::move(clock)) {}

  // Returns a secret that stands for this Authorization header.
  std::string Begin(const std::string& authorization);
  // The header, which must be checked at each use, or "" if the secret is unknown or has expired.
  std::string Resolve(const std::string& secret);
  void End(const std::string& secret);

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
