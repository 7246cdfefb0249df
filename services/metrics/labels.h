// The fixed sets that labels come from. Nothing that a user or a worker names becomes a label.
#pragma once

#include <array>
#include <vector>

#include "verdict/policy.h"

namespace assay::metrics {

// Without UNSPECIFIED.
template <typename Enum>
std::vector<Enum> ValuesOf() {
  const auto& type = *google::protobuf::GetEnumDescriptor<Enum>();
  std::vector<Enum> values;
  for (int i = 1; i < type.value_count(); ++i)
    values.push_back(static_cast<Enum>(type.value(i)->number()));
  return values;
}

struct Stage {
  const char* name;
  double (v1::Stages::*seconds)() const;
};

// The parts of Verdict.seconds.
inline constexpr auto kWorkerStages = std::to_array<Stage>({
    {"start", &v1::Stages::start},
    {"compile", &v1::Stages::compile},
    {"reference", &v1::Stages::reference},
    {"candidate", &v1::Stages::candidate},
    {"probes", &v1::Stages::probes},
    {"timing", &v1::Stages::timing},
});

// False for a stage that did not happen, and for what would spoil a sum for good, such as NaN.
constexpr bool IsDuration(double seconds) {
  constexpr double kSecondsAYear = 365 * 86400;
  return seconds > 0 && seconds < kSecondsAYear;
}

}  // namespace assay::metrics
