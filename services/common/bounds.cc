#include "common/bounds.h"

#include <spdlog/fmt/fmt.h>

#include "common/errors.h"

namespace assay {
namespace {

void RequireAtMost(const char* field, const std::string& text, size_t limit) {
  if (text.size() > limit) {
    throw InputError(
        fmt::format("\"{}\" has {} bytes, and the limit is {}", field, text.size(), limit));
  }
}

}  // namespace

void RequireWithinBounds(const v1::Pair& pair) {
  if (pair.id().empty()) throw InputError("\"id\" is empty");
  RequireAtMost("id", pair.id(), kMaxIdBytes);
  RequireAtMost("reference", pair.reference(), kMaxSourceBytes);
  RequireAtMost("candidate", pair.candidate(), kMaxSourceBytes);
}

void RequireWithinBounds(const v1::SubmitBatchRequest::Header& header) {
  RequireAtMost("key", header.key(), kMaxKeyBytes);
  const v1::Replay& replay = header.settings().replay();
  RequireAtMost("replay.check", replay.check(), kMaxReplayNameBytes);
  RequireAtMost("replay.probe", replay.probe(), kMaxReplayNameBytes);
  if (replay.check().empty() != replay.probe().empty())
    throw InputError("a replay names both a check and a probe, or neither");
  const double timeout = header.settings().timeout_seconds();
  if (std::isnan(timeout) || timeout < 0 || timeout > kMaxTimeoutSeconds) {
    throw InputError(
        fmt::format("the time-out must be at most {} s, not {}", kMaxTimeoutSeconds, timeout));
  }
}

}  // namespace assay
