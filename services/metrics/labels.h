// The fixed sets that labels come from. Nothing that a user or a worker names becomes a label.
#pragma once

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

// Each stage with its name, in their order.
inline std::vector<std::pair<std::string, double>> SecondsIn(const v1::Stages& stages) {
  std::vector<std::pair<std::string, double>> seconds;
  for (int i = 0; i < v1::Stages::descriptor()->field_count(); ++i) {
    const auto* stage = v1::Stages::descriptor()->field(i);
    seconds.emplace_back(stage->name(), v1::Stages::GetReflection()->GetDouble(stages, stage));
  }
  return seconds;
}

// False for a stage that did not happen, and for what would spoil a sum for good, such as NaN.
constexpr bool IsDuration(double seconds) {
  constexpr double kSecondsAYear = 365 * 86400;
  return seconds > 0 && seconds < kSecondsAYear;
}

}  // namespace assay::metrics
