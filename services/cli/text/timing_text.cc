#include "cli/text/timing_text.h"

#include <spdlog/fmt/fmt.h>

#include <vector>

namespace assay::cli {
namespace {

std::string Duration(double seconds) {
  if (seconds < 0.9995e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  return seconds < 0.9995 ? fmt::format("{:.3g} ms", seconds * 1e3)
                          : fmt::format("{:.2f} s", seconds);
}

}  // namespace

std::string DescribeTiming(const v1::Timing& timing) {
  return fmt::format("{:.2f}x ({:.2f} to {:.2f}): {} a call, against {}", timing.speedup(),
                     timing.speedup_low(), timing.speedup_high(),
                     Duration(timing.candidate().median()), Duration(timing.reference().median()));
}

std::string DescribeStages(const v1::Stages& stages) {
  constexpr double kLeastShown = 0.05;
  std::vector<std::string> parts;
  for (int i = 0; i < v1::Stages::descriptor()->field_count(); ++i) {
    const auto* stage = v1::Stages::descriptor()->field(i);
    const double seconds = v1::Stages::GetReflection()->GetDouble(stages, stage);
    if (seconds >= kLeastShown) parts.push_back(fmt::format("{} {:.1f} s", stage->name(), seconds));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace assay::cli
