#include "verdict/suspect_lines.h"

#include <re2/re2.h>
#include <spdlog/fmt/fmt.h>

#include <cmath>

namespace assay {
namespace {

constexpr size_t kMostLines = 3;
constexpr size_t kLongestLine = 160;
// Of an output that is wrong only at its end.
constexpr int64_t kTailDivisor = 4;

std::string Quoted(std::string_view source, const RE2& suspect, const char* what) {
  // A wrapper holds a solution's files in string literals, whose line ends are escaped.
  static const RE2 kLine(R"([\s'"]*(.*?)\s*(?:\n|\\n|$))");
  static const RE2 kComment(R"((#|//|/?\*).*)");
  std::vector<std::string> lines;
  re2::StringPiece rest(source.data(), source.size());
  for (std::string line; !rest.empty() && RE2::Consume(&rest, kLine, &line);) {
    if (line.size() > kLongestLine || RE2::FullMatch(line, kComment)) continue;
    if (RE2::PartialMatch(line, suspect) && std::ranges::count(lines, line) == 0)
      lines.push_back(line);
    if (lines.size() > kMostLines) return "";
  }
  return lines.empty()
             ? ""
             : fmt::format("{}{}: `{}`", kBeforeSuspectLines, what, fmt::join(lines, "`, `"));
}

bool LosesNan(const v1::Finding& finding) {
  return std::isnan(finding.mismatch().expected()) && !std::isnan(finding.mismatch().got());
}

bool IsAtAnEnd(const v1::Finding& finding) {
  if (finding.kind() == v1::Finding::KIND_OUT_OF_BOUNDS) return true;
  const v1::Mismatch& mismatch = finding.mismatch();
  double up_to_last = 1;
  for (const int64_t last : mismatch.box_last()) up_to_last *= static_cast<double>(last) + 1;
  double in_box = 1;
  for (int axis = 0; axis < std::min(mismatch.box_first_size(), mismatch.box_last_size()); ++axis) {
    in_box *= static_cast<double>(mismatch.box_last(axis)) -
              static_cast<double>(mismatch.box_first(axis)) + 1;
  }
  const auto total = static_cast<double>(mismatch.total_elements());
  return up_to_last == total && in_box * kTailDivisor <= total;
}

}  // namespace

void QuoteSuspectLines(std::string_view source, v1::Verdict& verdict) {
  static const RE2 kChoosesByComparing(
      R"(\.(max|min|maximum|minimum|clamp|where|if_then_else)\(|\bf(max|min)f?\(| \? .* : )"
      R"(|\] = .* if .*[<>].* else )");
  static const RE2 kBoundsAnIndex(R"([\w\])] (<|<=|>=) [A-Za-z_])");
  const std::string choices = Quoted(source, kChoosesByComparing, "what can drop a NaN");
  const std::string bounds = Quoted(source, kBoundsAnIndex, "the bounds");
  for (v1::Check& check : *verdict.mutable_checks()) {
    for (v1::Finding& finding : *check.mutable_findings()) {
      if (finding.severity() != v1::Finding::SEVERITY_FAIL) continue;
      if (LosesNan(finding)) {
        *finding.mutable_message() += choices;
      } else if (IsAtAnEnd(finding) && finding.probe().finite()) {
        *finding.mutable_message() += bounds;
      }
    }
  }
}

}  // namespace assay
