#include "verdict/rates/rates.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <set>

#include "verdict/rates/exact_tests.h"

namespace assay {
namespace {

// Of the allowance for false alarms. The overall rate has most, as it sees the smallest changes.
constexpr double kOverallPart = 0.5;
constexpr double kChecksPart = 0.25;
constexpr double kTasksPart = 0.25;

// One night's kernels of one task.
struct Night {
  Share undecided;
  // The rest are of those that pass or fail.
  Share failed;
  std::map<std::string, int64_t> by_check;
  // The position of the first, or -1.
  int64_t first = -1;

  void Add(int64_t position, const v1::Verdict& verdict) {
    undecided.Add(!IsDecided(verdict));
    // Or a night on which few could be decided would look like a good one.
    if (!IsDecided(verdict)) return;
    if (first < 0) first = position;
    failed.Add(verdict.outcome() == v1::OUTCOME_FAIL);
    const std::vector<std::string> checks = FailedChecks(verdict);
    for (const std::string& check : std::set(checks.begin(), checks.end())) ++by_check[check];
  }
  [[nodiscard]] Share FailedBy(const std::string& check) const {
    return {by_check.contains(check) ? by_check.at(check) : 0, failed.of};
  }
};

struct Task {
  Night before;
  Night after;
};

using Tasks = std::map<std::string, Task>;
// The strata of each rate, by its name.
using Family = std::map<std::string, std::vector<Stratum>>;

struct TaskNames {
  explicit TaskNames(const Side& side) {
    side.verdicts.ForEach([this](int64_t /*position*/, const v1::Verdict& verdict) {
      if (!verdict.task().empty()) names.insert(verdict.task());
      has_digests |= !verdict.reference_sha256().empty();
    });
  }

  std::set<std::string> names;
  bool has_digests = false;
};

// Kernels whose task is unknown are under the empty name.
Tasks ByTask(const Side& before, const Side& after) {
  const TaskNames earlier(before);
  const TaskNames later(after);
  const bool names = !earlier.names.empty() && !later.names.empty();
  const bool digests = earlier.has_digests && later.has_digests;
  // A name on one side only may be a dated folder's, for a text that both sides have.
  const auto name_of = [&](const v1::Verdict& verdict) -> std::string {
    const std::string& name = verdict.task();
    if (earlier.names.contains(name) && later.names.contains(name)) return name;
    if (digests) return verdict.reference_sha256();
    return names ? name : "";
  };
  Tasks tasks;
  const auto add = [&](const Side& side, Night Task::*night) {
    side.verdicts.ForEach([&](int64_t position, const v1::Verdict& verdict) {
      (tasks[name_of(verdict)].*night).Add(position, verdict);
    });
  };
  add(before, &Task::before);
  add(after, &Task::after);
  return tasks;
}

// Kernels of one task are alike, so only one of each is an independent draw.
Task OneKernelOfEach(const Tasks& tasks, const Side& before, const Side& after) {
  Task sample;
  for (const auto& [name, task] : tasks) {
    if (task.before.first >= 0)
      sample.before.Add(task.before.first, before.verdicts.At(task.before.first));
    if (task.after.first >= 0)
      sample.after.Add(task.after.first, after.verdicts.At(task.after.first));
  }
  return sample;
}

std::vector<Stratum> UndecidedStrata(const Tasks& tasks) {
  std::vector<Stratum> strata;
  for (const auto& [name, task] : tasks) {
    if (task.before.undecided.of > 0 && task.after.undecided.of > 0)
      strata.push_back({task.before.undecided, task.after.undecided});
  }
  return strata;
}

Tasks Comparable(Tasks all, const Side& before, const Side& after,
                 std::vector<std::string>& warnings) {
  std::erase_if(all, [](const auto& entry) {
    return entry.second.before.first < 0 && entry.second.after.first < 0;
  });
  Tasks shared;
  int64_t rewritten = 0;
  for (auto& [name, task] : all) {
    if (task.before.first < 0 || task.after.first < 0) continue;
    if (DiffersInText(before.verdicts.At(task.before.first).reference_sha256(),
                      after.verdicts.At(task.after.first).reference_sha256()))
      ++rewritten;
    shared.emplace(name, std::exchange(task, {}));
  }
  if (rewritten > 0) warnings.push_back(fmt::format("Tasks whose text changed: {}.", rewritten));
  if (shared.contains("")) {
    warnings.emplace_back(
        "Verdicts that do not name their task are tested as one group, so a harder mix of tasks "
        "would look like a regression.");
  }
  if (shared.empty()) {
    warnings.emplace_back(
        "No task was judged on both sides. The rates are of each task's first kernel, and harder "
        "tasks would look like a regression.");
    return {{"", OneKernelOfEach(all, before, after)}};
  }
  if (shared.size() < all.size()) {
    warnings.push_back(
        fmt::format("Tasks left out, as they were judged on one side only: {} of {}.",
                    all.size() - shared.size(), all.size()));
  }
  return shared;
}

Family ByCheck(const Tasks& tasks) {
  Family checks;
  for (const auto& [name, task] : tasks) {
    for (const Night* night : {&task.before, &task.after}) {
      for (const auto& entry : night->by_check) checks.try_emplace(entry.first);
    }
  }
  for (auto& [check, strata] : checks) {
    for (const auto& [name, task] : tasks)
      strata.push_back({task.before.FailedBy(check), task.after.FailedBy(check)});
  }
  return checks;
}

std::vector<Rate> Tested(const Family& family, double part, double alpha) {
  std::vector<Rate> rates;
  std::vector<ExactTest> tests;
  for (const auto& [name, strata] : family) {
    Rate& rate = rates.emplace_back(Rate{.name = name});
    for (const auto& [before, after] : strata) {
      rate.before = {rate.before.count + before.count, rate.before.of + before.of};
      rate.after = {rate.after.count + after.count, rate.after.of + after.of};
    }
    tests.push_back(TestForRise(strata));
  }
  const std::vector<double> corrected = CorrectedForMany(tests);
  for (size_t i = 0; i < rates.size(); ++i) {
    rates[i].p = std::min(corrected[i] / part, 1.0);
    rates[i].regressed = rates[i].p <= alpha;
  }
  const auto rank = [](const Rate& rate) {
    return std::pair(rate.p, rate.before.Value().value_or(0) - rate.after.Value().value_or(0));
  };
  std::ranges::stable_sort(rates, {}, rank);
  return rates;
}

}  // namespace

int64_t Rates::CountRegressions() const {
  return (overall.regressed ? 1 : 0) + (undecided.regressed ? 1 : 0) +
         std::ranges::count_if(checks, &Rate::regressed) +
         std::ranges::count_if(tasks, &Rate::regressed);
}

Rates CompareRates(const Side& before, const Side& after, double alpha,
                   std::vector<std::string>& warnings) {
  Tasks all = ByTask(before, after);
  Family overall{{"undecided", UndecidedStrata(all)}};
  const Tasks tasks = Comparable(std::move(all), before, after, warnings);
  Family by_task;
  for (const auto& [name, task] : tasks) {
    const Stratum stratum{task.before.failed, task.after.failed};
    overall["overall"].push_back(stratum);
    if (!name.empty()) by_task[name] = {stratum};
  }
  Rates rates{.alpha = alpha, .tasks = Tested(by_task, kTasksPart, alpha)};
  for (const Rate& rate : Tested(overall, kOverallPart, alpha))
    (rate.name == "overall" ? rates.overall : rates.undecided) = rate;
  if (before.fail_fast && after.fail_fast && before.fail_fast != after.fail_fast) {
    warnings.emplace_back("Checks are not compared, since one side did not run them all.");
  } else if (before.has_checks && after.has_checks) {
    rates.checks = Tested(ByCheck(tasks), kChecksPart, alpha);
  }
  return rates;
}

}  // namespace assay
