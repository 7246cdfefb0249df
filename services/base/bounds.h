// The stated limits on what a batch may hold. Client and coordinator both apply them.
#pragma once

#include "assay/v1/audit_service.pb.h"

namespace assay {

inline constexpr int kMaxMessageBytes = 16 << 20;
inline constexpr size_t kMaxSourceBytes = size_t{4} << 20;
inline constexpr size_t kMaxContractBytes = size_t{64} << 10;
inline constexpr size_t kMaxIdBytes = 1024;
inline constexpr size_t kMaxKeyBytes = 256;
inline constexpr size_t kMaxReplayNameBytes = 256;
// Of a user, a worker or a device.
inline constexpr size_t kMaxNameBytes = 256;
inline constexpr int kMaxWaivers = 256;
inline constexpr int64_t kMaxBatchPairs = 1'000'000;
inline constexpr int64_t kMaxBatchBytes = int64_t{16} << 30;
inline constexpr int kMaxPriority = 100;
inline constexpr double kDefaultTimeoutSeconds = 300;
inline constexpr double kMaxTimeoutSeconds = 86400;
inline const std::vector<std::string> kPrecisions{"fp32", "fp16", "bf16"};
// `Environment.packages` from a worker that has no reading of them. Such a verdict is never reused.
inline constexpr const char* kUnreadPackages = "unread";

// False if the batch only replays a probe or asks for contracts. Its verdicts then judge nothing.
inline bool IsAudit(const v1::Settings& settings) {
  return !settings.has_replay() && !settings.contract_only();
}

// All throw InputError.
void RequireAtMost(const char* field, const std::string& text, size_t limit);
void RequireBatchWithinBounds(int64_t pairs, int64_t source_bytes);
void RequireWithinBounds(const v1::Pair& pair);
void RequireWithinBounds(const v1::SubmitBatchRequest::Header& header);

}  // namespace assay
