// KernelBench's eval_results.json.
#include "cli/export/formats.h"

#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>

#include "cli/files/kernelbench_names.h"
#include "verdict/policy.h"
#include "verdict/views/loading.h"
#include "verdict/views/verdict_json.h"

namespace assay::cli {
namespace {

using nlohmann::ordered_json;

// KernelBench's number for it, or else its name.
using ProblemKey = std::pair<std::optional<int>, std::string>;

struct Sample {
  std::optional<int> number;
  int64_t position = 0;
};

using Problems = std::map<ProblemKey, std::vector<Sample>>;

KernelBenchNumbers NumbersOfVerdict(const v1::Verdict& verdict) {
  const KernelBenchNumbers in_id = NumbersIn(verdict.id());
  if (in_id.problem) return in_id;
  const KernelBenchNumbers in_task = NumbersIn(verdict.task());
  return in_task.problem ? in_task : KernelBenchNumbers{.problem = LeadingProblem(verdict.task())};
}

ordered_json EntryFor(const v1::Verdict& verdict, int sample) {
  constexpr double kMilliseconds = 1000;
  const bool correct = verdict.outcome() == v1::OUTCOME_PASS;
  ordered_json entry{{"sample_id", sample},
                     {"compiled", WasLoaded(verdict)},
                     {"correctness", correct},
                     {"metadata",
                      {{"hardware", verdict.device()},
                       {"assay_id", verdict.id()},
                       {"assay_outcome", ShortName(verdict.outcome())},
                       {"assay_reason", verdict.reason()}}},
                     {"runtime", -1.0},
                     {"runtime_stats", ordered_json::object()}};
  if (!correct || !verdict.has_timing()) return entry;
  const v1::CallTime& time = verdict.timing().candidate();
  entry["runtime"] = time.mean() * kMilliseconds;
  entry["runtime_stats"] = {
      {"mean", time.mean() * kMilliseconds}, {"std", time.deviation() * kMilliseconds},
      {"min", time.least() * kMilliseconds}, {"max", time.most() * kMilliseconds},
      {"num_trials", time.rounds()},         {"hardware", verdict.device()}};
  return entry;
}

// A sample without a number, or with one that is taken, gets the lowest that is free.
std::map<int, int64_t> PositionsByNumber(const std::vector<Sample>& samples) {
  std::map<int, int64_t> by_number;
  std::vector<int64_t> unnumbered;
  for (const Sample& sample : samples) {
    if (!sample.number || !by_number.emplace(*sample.number, sample.position).second)
      unnumbered.push_back(sample.position);
  }
  int next = 0;
  for (const int64_t position : unnumbered) {
    while (!by_number.emplace(next, position).second) ++next;
  }
  return by_number;
}

void WriteLevel(const Problems& problems, const VerdictSpool& verdicts,
                const std::string& shortfall, const Sink& sink) {
  const char* before_problem = "{\n    ";
  for (const auto& [key, samples] : problems) {
    sink(std::exchange(before_problem, ",\n    ") + OnOneLine(key.second));
    const char* before_sample = ": [\n        ";
    for (const auto& [number, position] : PositionsByNumber(samples)) {
      ordered_json entry = EntryFor(verdicts.At(position), number);
      if (!shortfall.empty()) entry["metadata"]["assay_incomplete"] = shortfall;
      sink(std::exchange(before_sample, ",\n        ") + IndentedJson(entry, 4, 2));
    }
    sink("\n    ]");
  }
  sink(problems.empty() ? "{}\n" : "\n}\n");
}

}  // namespace

EvalResults AsEvalResults(const Results& results, const VerdictSpool& verdicts) {
  std::map<std::optional<int>, Problems> levels;
  std::map<std::string, int64_t> caveats;
  verdicts.ForEach([&](int64_t position, const v1::Verdict& verdict) {
    const KernelBenchNumbers numbers = NumbersOfVerdict(verdict);
    const std::string& name = verdict.task().empty() ? verdict.id() : verdict.task();
    // An id that is only a number may as well be a dataset's row.
    const bool like_a_problem = name.find('_') != std::string::npos;
    const std::optional<int> problem =
        numbers.problem || !like_a_problem ? numbers.problem : LeadingProblem(name);
    levels[numbers.level][{problem, problem ? std::to_string(*problem) : name}].push_back(
        {numbers.sample, position});
    if (!problem) ++caveats["name no KernelBench problem, and are listed by task or id"];
    if (verdict.outcome() == v1::OUTCOME_PASS) {
      if (!verdict.has_timing()) ++caveats["pass without a time, so speed-ups from it are void"];
    } else if (verdict.outcome() != v1::OUTCOME_FAIL) {
      ++caveats["neither pass nor fail, and count as not correct"];
    }
  });
  if (levels.empty()) levels[std::nullopt];
  EvalResults files;
  const std::string shortfall = results.Shortfall();
  if (!shortfall.empty()) files.notes.push_back("incomplete: " + shortfall);
  for (auto& [level, problems] : levels)
    files.by_level[level] =
        std::bind_front(WriteLevel, std::move(problems), std::cref(verdicts), shortfall);
  for (const auto& [caveat, count] : caveats)
    files.notes.push_back(fmt::format("{} of {} kernels {}", count, results.total, caveat));
  return files;
}

}  // namespace assay::cli
