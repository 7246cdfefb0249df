#include "http/sessions.h"

#include <algorithm>

#include "base/tokens.h"

namespace assay::http {

std::string Sessions::Begin(const std::string& authorization) {
  constexpr size_t kSecretBytes = 32;
  std::string secret = RandomToken(kSecretBytes);
  const double now = clock_();
  const std::lock_guard lock(mutex_);
  std::erase_if(sessions_, [&](const Session& session) { return session.expiry <= now; });
  const auto same = [&](const Session& session) { return session.authorization == authorization; };
  if (std::count_if(sessions_.begin(), sessions_.end(), same) == kMostAToken)
    sessions_.erase(std::find_if(sessions_.begin(), sessions_.end(), same));
  sessions_.push_back({Digest(secret), authorization, now + kSeconds});
  return secret;
}

std::string Sessions::Resolve(const std::string& secret) {
  // Only digests are compared, so the time that it takes tells nothing about a secret.
  const std::string digest = Digest(secret);
  const std::lock_guard lock(mutex_);
  for (const Session& session : sessions_) {
    if (session.digest == digest && session.expiry > clock_()) return session.authorization;
  }
  return "";
}

void Sessions::End(const std::string& secret) {
  const std::string digest = Digest(secret);
  const std::lock_guard lock(mutex_);
  std::erase_if(sessions_, [&](const Session& session) { return session.digest == digest; });
}

}  // namespace assay::http
