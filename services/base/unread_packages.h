#pragma once

namespace assay {

// `Environment.packages` from a worker that has no reading of them. Such a verdict is never reused.
inline constexpr const char* kUnreadPackages = "unread";

}  // namespace assay
