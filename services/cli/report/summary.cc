#include "cli/report/summary.h"

#include <spdlog/fmt/fmt.h>

#include <numeric>

#include "base/text.h"
#include "cli/text/descriptions.h"
#include "cli/text/words.h"
#include "metrics/labels.h"
#include "verdict/check_titles.h"
#include "verdict/policy.h"
#include "verdict/views/command_line.h"

namespace assay::cli {
namespace {

constexpr int kBarWidth = 24;
constexpr size_t kMostKernelsListed = 20;
constexpr size_t kIdWidth = 40;
constexpr size_t kReasonWidth = 90;

void KeepIfAmongFirst(Summary::Few& few, int64_t position, const v1::Verdict& verdict) {
  if (few.size() == kMostKernelsListed) {
    if (position > few.rbegin()->first) return;
    few.erase(std::prev(few.end()));
  }
  few[position] = verdict;
}

class Writer {
 public:
  Writer(const Results& results, const Summary& summary, const std::optional<Location>& kept,
         Style style)
      : results_(results), summary_(summary), kept_(kept), style_(style) {}

  std::string Write() {
    Heading();
    if (summary_.first.empty()) return text_;
    Totals();
    Checks();
    Kernels();
    Counterexample();
    return text_;
  }

 private:
  template <typename... Values>
  void Line(fmt::format_string<Values...> format, Values&&... values) {
    text_ += fmt::format(format, std::forward<Values>(values)...) + "\n";
  }

  [[nodiscard]] int64_t With(v1::Outcome outcome) const {
    return summary_.outcomes.contains(outcome) ? summary_.outcomes.at(outcome) : 0;
  }

  void Heading() {
    std::set<std::string> devices;
    for (const std::string& device : summary_.devices) devices.insert(DescribeDevice(device));
    const std::set<uint64_t>& seeds = summary_.seeds;
    std::string heading = Counted(results_.total);
    if (!devices.empty()) heading += fmt::format(" on {}", fmt::join(devices, " and "));
    // A file may join several batches, or have had its seeds cut.
    const bool one_seed = seeds.size() == 1 && (results_.file.empty() || *seeds.begin() != 0);
    Line("{} ({}{})", style_.Bold(heading), Printable(results_.Origin()),
         one_seed ? fmt::format(", seed {}", *seeds.begin()) : "");
    if (const std::string shortfall = results_.Shortfall(); !shortfall.empty())
      Line("{}", style_.InColourOf(v1::OUTCOME_FAIL, "Incomplete: " + shortfall + "."));
  }

  void Totals() {
    const auto row = [this](const char* label, int64_t count) {
      Line("  {:<24}{:>6}  {}", label, count, Bar(count, results_.total, kBarWidth));
    };
    Line("");
    row("The loose test accepts", summary_.loose_accepted);
    row("Kernel Assay accepts", With(v1::OUTCOME_PASS));

    std::vector<std::string> counts;
    for (const v1::Outcome outcome : metrics::ValuesOf<v1::Outcome>()) {
      if (const int64_t count = With(outcome); count > 0) {
        counts.push_back(
            style_.InColourOf(outcome, fmt::format("{} {}", count, ShortName(outcome))));
      }
    }
    const int64_t beyond = summary_.tolerance_free;
    Line("\n  {}{}", fmt::join(counts, ", "),
         beyond > 0 ? fmt::format("; {} would fail at any tolerance", beyond) : "");
    const int64_t reused = summary_.reused;
    if (reused > 0) Line("  {} came from stored verdicts; --fresh runs them again", reused);
    Speedups();
  }

  void Speedups() {
    std::vector<double> speedups = summary_.speedups;
    if (speedups.empty() && summary_.timing_was_asked)
      Line("  None could be timed; each verdict's notes say why");
    if (speedups.empty()) return;
    std::ranges::sort(speedups);
    Line("  {} timed, and {} faster than the reference; the median speed-up is {:.2f}x",
         speedups.size(), speedups.end() - std::ranges::upper_bound(speedups, 1.0),
         std::midpoint(speedups[(speedups.size() - 1) / 2], speedups[speedups.size() / 2]));
  }

  void Checks() {
    const std::map<std::string, int64_t>& failures = summary_.failures_by_check;
    std::vector<std::pair<std::string, int64_t>> rows(failures.begin(), failures.end());
    std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second; });
    if (!rows.empty()) Line("\n{}", style_.Bold("Failed checks"));
    for (const auto& [id, count] : rows)
      Line("  {}  {:<28}{:>6}", Printable(id), TitleOf(id), count);
  }

  // All of a small batch; of a large one, the first that need attention.
  void Kernels() {
    const bool all = results_.finished == std::ssize(summary_.first);
    const Summary::Few& listed = all ? summary_.first : summary_.first_not_passed;
    if (listed.empty()) return;
    const int64_t left_out =
        all ? 0 : results_.finished - With(v1::OUTCOME_PASS) - std::ssize(listed);
    size_t id_width = 0;
    size_t outcome_width = 0;
    for (const auto& [position, verdict] : listed) {
      id_width = std::clamp(Printable(verdict.id()).size(), id_width, kIdWidth);
      outcome_width = std::max(outcome_width, ShortName(verdict.outcome()).size());
    }
    Line("\n{}", style_.Bold(all ? "Kernels" : "Kernels that did not pass"));
    for (const auto& [position, verdict] : listed) {
      const std::vector<std::string> failed = ChecksThatFoundFault(verdict);
      std::string why = verdict.has_timing() ? DescribeTiming(verdict.timing()) : verdict.reason();
      if (verdict.outcome() == v1::OUTCOME_FAIL && !failed.empty() && !verdict.has_halt())
        why = fmt::to_string(fmt::join(failed, " "));
      Line("  {}  {:<{}}{}",
           style_.InColourOf(verdict.outcome(),
                             fmt::format("{:<{}}", ShortName(verdict.outcome()), outcome_width)),
           Clipped(Printable(verdict.id()), kIdWidth), why.empty() ? 1 : id_width + 2,
           Clipped(Printable(why), kReasonWidth));
    }
    if (left_out > 0) Line("  and {} more; --json writes them all", left_out);
  }

  void Counterexample() {
    if (!summary_.counterexample) return;
    const v1::Verdict& verdict = *summary_.counterexample;
    Line("\n{} {}{}", style_.Bold("Counterexample:"), Printable(verdict.id()),
         verdict.loose_test() ? ", which the loose test accepts" : "");
    if (const v1::Finding* finding = DecidingFinding(verdict).finding) {
      text_ += DescribeFinding(*finding, Detail::kBrief);
    } else if (verdict.has_halt()) {
      text_ += DescribeHalt(verdict.halt(), Detail::kBrief);
    } else if (!verdict.reason().empty()) {
      Line("  {}", Printable(verdict.reason()));
    }
    if (kept_) Line("\nIn full: {}", ShowCommand(*kept_, verdict.id()));
  }

  const Results& results_;
  const Summary& summary_;
  const std::optional<Location>& kept_;
  const Style style_;
  std::string text_;
};

}  // namespace

void Summary::Add(int64_t position, const v1::Verdict& verdict) {
  ++outcomes[verdict.outcome()];
  for (const std::string& id : ChecksThatFoundFault(verdict)) ++failures_by_check[id];
  loose_accepted += verdict.loose_test() ? 1 : 0;
  tolerance_free += verdict.tolerance_free() ? 1 : 0;
  reused += verdict.reused_from().empty() ? 0 : 1;
  if (!verdict.device().empty()) devices.insert(verdict.device());
  if (verdict.reused_from().empty() && seeds.size() < 2) seeds.insert(verdict.seed());
  KeepIfAmongFirst(first, position, verdict);
  if (verdict.outcome() == v1::OUTCOME_PASS) {
    timing_was_asked |= verdict.stages().timing() > 0;
    if (verdict.has_timing()) speedups.push_back(verdict.timing().speedup());
    return;
  }
  KeepIfAmongFirst(first_not_passed, position, verdict);
  if (verdict.outcome() != v1::OUTCOME_FAIL) return;
  // Best is one that the loose test accepts, and that no tolerance would save.
  const v1::Finding* finding = DecidingFinding(verdict).finding;
  const std::tuple rank(verdict.loose_test(), finding != nullptr && finding->has_mismatch(),
                        finding != nullptr && finding->tolerance_free(), -position);
  if (counterexample && rank < interest) return;
  counterexample = verdict;
  interest = rank;
}

std::string Summarize(const Results& results, const Summary& summary,
                      const std::optional<Location>& kept, Style style) {
  return Writer(results, summary, kept, style).Write();
}

}  // namespace assay::cli
