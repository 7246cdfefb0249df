// The stated limits on what a batch may hold. Client and coordinator both apply them.
#pragma once

#include "assay/v1/audit_service.pb.h"

namespace assay {

inline constexpr int kMaxMessageBytes = 16 << 20;
inline constexpr size_t kMaxSourceBytes = size_t{4} << 20;
inline constexpr size_t kMaxIdBytes = 1024;
inline constexpr size_t kMaxKeyBytes = 256;
inline constexpr size_t kMaxReplayNameBytes = 256;
inline constexpr double kDefaultTimeoutSeconds = 300;
inline constexpr double kMaxTimeoutSeconds = 86400;

// Both throw InputError.
void RequireWithinBounds(const v1::Pair& pair);
void RequireWithinBounds(const v1::SubmitBatchRequest::Header& header);

}  // namespace assay
