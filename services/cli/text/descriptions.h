// Messages of the protocol in words. Findings and halts are indented lines with a label each.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "assay/v1/audit_service.pb.h"
#include "assay/v1/verdict.pb.h"

namespace assay::cli {

enum class Detail { kBrief, kFull };

// Writes labelled lines with their values in a column. Values must be printable already.
class Labelled {
 public:
  Labelled(int indent, int label_width) : indent_(indent), label_width_(label_width) {}

  // Adds nothing if there is no value.
  void Add(const char* label, const std::string& value);
  void AddLines(const char* label, const std::vector<std::string>& lines);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  int indent_;
  int label_width_;
  std::string text_;
};

std::string DescribeFinding(const v1::Finding& finding, Detail detail, int indent = 2);

std::string DescribeHalt(const v1::Halt& halt, Detail detail);

// "the CPU, interpreted", or the card's name.
std::string DescribeDevice(const std::string& device);

std::string DescribeEnvironment(const v1::Environment& environment);

// Such as "1.52x (1.50 to 1.55): 198 us a call, against 301 us".
std::string DescribeTiming(const v1::Timing& timing);

// Such as "start 0.1 s, compile 0.7 s". Stages that took no time are left out.
std::string DescribeStages(const v1::Stages& stages);

// What `assay status` prints.
std::string DescribeStatus(const v1::GetStatusResponse& status,
                           const std::function<std::string(const v1::Device&)>& more_about);

// Such as "NVIDIA H200, 140 GiB, nvcc, 16 slots".
std::string DescribeAbilities(const v1::Device& device);

}  // namespace assay::cli
