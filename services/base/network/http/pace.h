// Holds a stream of work to a share of the processors, so that a flood of it starves nothing else.
#pragma once

#include <algorithm>

namespace assay {

// A bucket of CPU seconds. Not thread-safe.
class Pace {
 public:
  // What may be spent at once after a quiet time.
  static constexpr double kBurstSeconds = 0.5;
  // Each request also costs its reading and writing, and the kernel's work.
  static constexpr double kLeastSeconds = 0.0005;
  static constexpr double kLongestRest = 1;
  // One client that waits for each answer, as a page does that loads in parts, is hardly slowed.
  static constexpr double kLongestRestAlone = 0.01;

  explicit Pace(double cores) : cores_(cores) {}

  // Returns how long to rest. `crowded` is whether other work ran or waited meanwhile.
  double Charge(double now, double cpu_seconds, bool crowded) {
    balance_ = std::min(kBurstSeconds, balance_ + (now - charged_at_) * cores_);
    balance_ = std::max(-kLongestRest * cores_, balance_ - kLeastSeconds - cpu_seconds);
    charged_at_ = now;
    return std::clamp(-balance_ / cores_, 0.0, crowded ? kLongestRest : kLongestRestAlone);
  }

 private:
  const double cores_;
  double balance_ = kBurstSeconds;
  double charged_at_ = 0;
};

}  // namespace assay
