#include "cli/text/descriptions.h"

#include <spdlog/fmt/fmt.h>

#include "base/text.h"
#include "metrics/labels.h"
#include "verdict/policy.h"
#include "verdict/probe_text.h"

namespace assay::cli {
namespace {

constexpr int kFindingLabelWidth = 9;
constexpr size_t kBriefLines = 6;
constexpr size_t kBriefLineWidth = 130;

std::vector<std::string> PrintedLines(const std::string& output, Detail detail) {
  if (detail == Detail::kFull) return LastLines(output);
  std::vector<std::string> lines = LastLines(output, kBriefLines);
  for (std::string& line : lines) line = Clipped(line, kBriefLineWidth);
  return lines;
}

void AddMismatch(const v1::Mismatch& mismatch, Labelled& lines) {
  std::string worst = fmt::format("[{}] of tensor {}: expected {:.9g}, got {:.9g}",
                                  fmt::join(mismatch.index(), ", "), mismatch.output(),
                                  mismatch.expected(), mismatch.got());
  if (mismatch.yardsticks() > 0)
    worst += fmt::format(", allowed {:.3g} ({:.3g} units off)", mismatch.allowed(),
                         mismatch.yardsticks());
  lines.Add("worst", worst);
  std::string wrong =
      fmt::format("{} of {} elements", mismatch.wrong_elements(), mismatch.total_elements());
  if (mismatch.wrong_elements() > 1 && !mismatch.box_first().empty()) {
    wrong += fmt::format(", from [{}] to [{}]", fmt::join(mismatch.box_first(), ", "),
                         fmt::join(mismatch.box_last(), ", "));
  }
  lines.Add("wrong", wrong);
}

std::string DescribeLaunch(const v1::Launch& launch) {
  std::string text = Printable(launch.kernel());
  const auto add = [&text](int64_t figure, const char* unit) {
    if (figure != 0) text += fmt::format(", {} {}", figure, unit);
  };
  add(launch.threads(), "threads a block");
  add(launch.registers(), "registers a thread");
  add(launch.shared_bytes(), "bytes of shared memory");
  add(launch.local_bytes(), "bytes of local memory");
  add(launch.tensor_memory_columns(), "columns of tensor memory");
  if (!launch.refusal().empty()) text += "; turned down: " + Printable(launch.refusal());
  return text;
}

std::string Duration(double seconds) {
  if (seconds < 0.9995e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  return seconds < 0.9995 ? fmt::format("{:.3g} ms", seconds * 1e3)
                          : fmt::format("{:.2f} s", seconds);
}

}  // namespace

void Labelled::Add(const char* label, const std::string& value) {
  if (!value.empty())
    text_ += fmt::format("{:{}}{:<{}}{}\n", "", indent_, label, label_width_, value);
}

void Labelled::AddLines(const char* label, const std::vector<std::string>& lines) {
  for (const std::string& line : lines) Add(&line == lines.data() ? label : "", line);
}

std::string DescribeFinding(const v1::Finding& finding, Detail detail, int indent) {
  Labelled lines(indent, kFindingLabelWidth);
  lines.Add("probe", DescribeProbe(finding.probe()));
  lines.Add("config", Printable(finding.probe().tuning()));
  lines.Add("seen", Printable(finding.message()));
  if (detail == Detail::kFull) {
    if (finding.has_mismatch()) AddMismatch(finding.mismatch(), lines);
    if (finding.rounding() != v1::Finding::ROUNDING_UNSPECIFIED)
      lines.Add("rounding", ShortName(finding.rounding()));
    if (finding.has_launch()) lines.Add("launch", DescribeLaunch(finding.launch()));
    lines.Add("seed", std::to_string(finding.probe().seed()));
  }
  lines.AddLines("printed", PrintedLines(finding.last_output(), detail));
  return lines.text();
}

std::string DescribeHalt(const v1::Halt& halt, Detail detail) {
  Labelled lines(2, kFindingLabelWidth);
  if (halt.stage() != v1::Halt::STAGE_UNSPECIFIED) lines.Add("stage", ShortName(halt.stage()));
  lines.Add("seen", Printable(halt.message()));
  lines.AddLines("printed", PrintedLines(halt.last_output(), detail));
  return lines.text();
}

std::string DescribeDevice(const std::string& device) {
  return device == "cpu" ? "the CPU, interpreted" : Printable(device);
}

std::string DescribeEnvironment(const v1::Environment& environment) {
  if (environment.ByteSizeLong() == 0) return "";
  std::string text = fmt::format("Kernel Assay {}, PyTorch {}, Triton {}", environment.verifier(),
                                 environment.torch(), environment.triton());
  if (!environment.driver().empty()) text += ", driver " + environment.driver();
  const auto state = [](bool on) { return on ? "on" : "off"; };
  return Printable(fmt::format("{}, {} sandbox, TF32 {} in cuBLAS and {} in cuDNN", text,
                               environment.sandbox(), state(environment.cublas_tf32()),
                               state(environment.cudnn_tf32())));
}

std::string DescribeTiming(const v1::Timing& timing) {
  return fmt::format("{:.2f}x ({:.2f} to {:.2f}): {} a call, against {}", timing.speedup(),
                     timing.speedup_low(), timing.speedup_high(),
                     Duration(timing.candidate().median()), Duration(timing.reference().median()));
}

std::string DescribeStages(const v1::Stages& stages) {
  constexpr double kLeastShown = 0.05;
  std::vector<std::string> parts;
  for (const auto& [stage, seconds] : metrics::SecondsIn(stages)) {
    if (seconds >= kLeastShown) parts.push_back(fmt::format("{} {:.1f} s", stage, seconds));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace assay::cli
