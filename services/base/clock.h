// The time of day, which tests replace.
#pragma once

#include <chrono>
#include <functional>

namespace assay {

// Seconds since 1970.
using WallClock = std::function<double()>;

inline double SystemTime() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace assay
