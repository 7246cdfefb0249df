#include "base/bounds.h"

#include <spdlog/fmt/fmt.h>

#include "base/errors.h"

namespace assay {
namespace {

constexpr size_t kMaxLabels = 32;
constexpr int kMaxFeatures = 16;

void RequireLabelsWithinBounds(const google::protobuf::Map<std::string, std::string>& labels) {
  if (labels.size() > kMaxLabels)
    throw InputError(fmt::format("a batch may have at most {} labels", kMaxLabels));
  for (const auto& [name, value] : labels) {
    RequireAtMost("a label's name", name, kMaxNameBytes);
    if (name.empty() || name.find('=') != std::string::npos)
      throw InputError(fmt::format("a label's name cannot be empty or hold \"=\": {:?}", name));
    if (value.empty()) throw InputError(fmt::format("the label {:?} has no value", name));
    RequireAtMost(("labels." + name).c_str(), value, kMaxNameBytes);
  }
}

}  // namespace

void RequireAtMost(const char* field, const std::string& text, size_t limit) {
  if (text.size() > limit) {
    throw InputError(
        fmt::format("\"{}\" has {} bytes, and the limit is {}", field, text.size(), limit));
  }
}

void RequireBatchWithinBounds(int64_t pairs, int64_t source_bytes) {
  if (pairs > kMaxBatchPairs)
    throw InputError(fmt::format("a batch may have at most {} pairs; split it", kMaxBatchPairs));
  if (source_bytes > kMaxBatchBytes) {
    throw InputError(
        fmt::format("a batch may have at most {} GiB of source; split it", kMaxBatchBytes >> 30));
  }
}

void RequireWithinBounds(const v1::Pair& pair) {
  if (pair.id().empty()) throw InputError("\"id\" is empty");
  RequireAtMost("id", pair.id(), kMaxIdBytes);
  RequireAtMost("reference", pair.reference(), kMaxSourceBytes);
  RequireAtMost("candidate", pair.candidate(), kMaxSourceBytes);
  RequireAtMost("entry_point", pair.entry_point(), kMaxNameBytes);
  RequireAtMost("candidate_entry_point", pair.candidate_entry_point(), kMaxNameBytes);
  RequireAtMost("task", pair.task(), kMaxIdBytes);
  RequireAtMost("contract", pair.contract(), kMaxContractBytes);
}

void RequireWithinBounds(const v1::SubmitBatchRequest::Header& header) {
  RequireAtMost("key", header.key(), kMaxKeyBytes);
  RequireAtMost("user", header.user(), kMaxNameBytes);
  RequireLabelsWithinBounds(header.settings().labels());
  const v1::Requirements& requirements = header.settings().requirements();
  RequireAtMost("requirements.device", requirements.device(), kMaxNameBytes);
  if (requirements.features_size() > kMaxFeatures)
    throw InputError(fmt::format("a batch may need at most {} features", kMaxFeatures));
  for (const std::string& name : requirements.features())
    RequireAtMost("requirements.features", name, kMaxNameBytes);
  if (requirements.memory_bytes() < 0) throw InputError("the card's memory cannot be negative");
  if (requirements.memory_bytes() > 0 && requirements.device() == "cpu")
    throw InputError("a batch cannot need both the CPU and a card's memory");
  if (std::abs(int64_t{header.settings().priority()}) > kMaxPriority)
    throw InputError(
        fmt::format("the priority must be from {} to {}", -kMaxPriority, kMaxPriority));
  if (const std::string& precision = header.settings().precision();
      !precision.empty() && std::ranges::count(kPrecisions, precision) == 0) {
    throw InputError(fmt::format("the precision must be one of {}", fmt::join(kPrecisions, ", ")));
  }
  // A policy is copied into every verdict.
  const v1::Policy& policy = header.settings().policy();
  if (policy.waive_size() > kMaxWaivers)
    throw InputError(fmt::format("a policy may waive at most {} checks", kMaxWaivers));
  for (const std::string& id : policy.waive()) RequireAtMost("policy.waive", id, kMaxNameBytes);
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
