// A batch's results at a glance.
#include "cli/report/report.h"

#include <spdlog/fmt/fmt.h>

#include <numeric>
#include <set>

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

using Verdicts = std::vector<const v1::Verdict*>;

class Writer {
 public:
  Writer(const Results& results, const std::optional<Location>& kept, Style style)
      : results_(results), kept_(kept), style_(style) {
    for (const auto& entry : results.by_position) verdicts_.push_back(&entry.second);
  }

  std::string Write() {
    Heading();
    if (verdicts_.empty()) return text_;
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

  [[nodiscard]] Verdicts Where(const std::function<bool(const v1::Verdict&)>& wanted) const {
    Verdicts found;
    std::ranges::copy_if(verdicts_, std::back_inserter(found),
                         [&](const auto* one) { return wanted(*one); });
    return found;
  }
  [[nodiscard]] Verdicts With(v1::Outcome outcome) const {
    return Where([outcome](const v1::Verdict& verdict) { return verdict.outcome() == outcome; });
  }

  void Heading() {
    std::set<std::string> devices;
    std::set<uint64_t> seeds;
    for (const v1::Verdict* verdict : verdicts_) {
      if (!verdict->device().empty()) devices.insert(DescribeDevice(verdict->device()));
      if (verdict->reused_from().empty()) seeds.insert(verdict->seed());
    }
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
    const auto row = [this](const char* label, size_t count) {
      Line("  {:<24}{:>6}  {}", label, count,
           Bar(static_cast<int64_t>(count), results_.total, kBarWidth));
    };
    Line("");
    row("The loose test accepts", Where(&v1::Verdict::loose_test).size());
    row("Kernel Assay accepts", With(v1::OUTCOME_PASS).size());

    std::vector<std::string> counts;
    for (const v1::Outcome outcome : metrics::ValuesOf<v1::Outcome>()) {
      if (const size_t count = With(outcome).size(); count > 0) {
        counts.push_back(
            style_.InColourOf(outcome, fmt::format("{} {}", count, ShortName(outcome))));
      }
    }
    const size_t beyond = Where(&v1::Verdict::tolerance_free).size();
    Line("\n  {}{}", fmt::join(counts, ", "),
         beyond > 0 ? fmt::format("; {} would fail at any tolerance", beyond) : "");
    const size_t reused =
        Where([](const v1::Verdict& verdict) { return !verdict.reused_from().empty(); }).size();
    if (reused > 0) Line("  {} came from stored verdicts; --fresh runs them again", reused);
    Speedups();
  }

  void Speedups() {
    std::vector<double> speedups;
    bool asked = false;
    for (const v1::Verdict* verdict : With(v1::OUTCOME_PASS)) {
      asked |= verdict->stages().timing() > 0;
      if (verdict->has_timing()) speedups.push_back(verdict->timing().speedup());
    }
    if (speedups.empty() && asked) Line("  None could be timed; each verdict's notes say why");
    if (speedups.empty()) return;
    std::ranges::sort(speedups);
    Line("  {} timed, and {} faster than the reference; the median speed-up is {:.2f}x",
         speedups.size(), speedups.end() - std::ranges::upper_bound(speedups, 1.0),
         std::midpoint(speedups[(speedups.size() - 1) / 2], speedups[speedups.size() / 2]));
  }

  void Checks() {
    std::map<std::string, int64_t> failures;
    for (const v1::Verdict* verdict : verdicts_) {
      for (const std::string& id : ChecksThatFoundFault(*verdict)) ++failures[id];
    }
    std::vector<std::pair<std::string, int64_t>> rows(failures.begin(), failures.end());
    std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second; });
    if (!rows.empty()) Line("\n{}", style_.Bold("Failed checks"));
    for (const auto& [id, count] : rows)
      Line("  {}  {:<28}{:>6}", Printable(id), TitleOf(id), count);
  }

  // All of a small batch; of a large one, the first that need attention.
  void Kernels() {
    const bool all = verdicts_.size() <= kMostKernelsListed;
    Verdicts listed = Where(
        [all](const v1::Verdict& verdict) { return all || verdict.outcome() != v1::OUTCOME_PASS; });
    if (listed.empty()) return;
    const size_t left_out = listed.size() - std::min(listed.size(), kMostKernelsListed);
    listed.resize(listed.size() - left_out);
    size_t id_width = 0;
    size_t outcome_width = 0;
    for (const v1::Verdict* verdict : listed) {
      id_width = std::clamp(Printable(verdict->id()).size(), id_width, kIdWidth);
      outcome_width = std::max(outcome_width, ShortName(verdict->outcome()).size());
    }
    Line("\n{}", style_.Bold(all ? "Kernels" : "Kernels that did not pass"));
    for (const v1::Verdict* verdict : listed) {
      const std::vector<std::string> failed = ChecksThatFoundFault(*verdict);
      std::string why =
          verdict->has_timing() ? DescribeTiming(verdict->timing()) : verdict->reason();
      if (verdict->outcome() == v1::OUTCOME_FAIL && !failed.empty() && !verdict->has_halt())
        why = fmt::to_string(fmt::join(failed, " "));
      Line("  {}  {:<{}}{}",
           style_.InColourOf(verdict->outcome(),
                             fmt::format("{:<{}}", ShortName(verdict->outcome()), outcome_width)),
           Clipped(Printable(verdict->id()), kIdWidth), why.empty() ? 1 : id_width + 2,
           Clipped(Printable(why), kReasonWidth));
    }
    if (left_out > 0) Line("  and {} more; --json writes them all", left_out);
  }

  // The most telling: one that the loose test accepts, and that no tolerance would save.
  void Counterexample() {
    const Verdicts failed = With(v1::OUTCOME_FAIL);
    if (failed.empty()) return;
    const auto interest = [](const v1::Verdict* verdict) {
      const v1::Finding* finding = DecidingFinding(*verdict).finding;
      return std::tuple(verdict->loose_test(), finding != nullptr && finding->has_mismatch(),
                        finding != nullptr && finding->tolerance_free());
    };
    const v1::Verdict& verdict = *std::ranges::max(failed, {}, interest);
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
  const std::optional<Location>& kept_;
  const Style style_;
  Verdicts verdicts_;
  std::string text_;
};

}  // namespace

std::string Summarize(const Results& results, const std::optional<Location>& kept, Style style) {
  return Writer(results, kept, style).Write();
}

}  // namespace assay::cli
