#include "verdict/rates/rates.h"

#include <absl/container/flat_hash_set.h>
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

// Numbers the checks that fail on either side.
class Checks {
 public:
  // For each of the side's lists of failed checks, their numbers.
  using Lists = std::vector<std::vector<int32_t>>;

  Lists ListsOf(const Side& side) {
    Lists lists;
    for (const std::set<std::string>& ids : side.failed_checks.all()) {
      std::vector<int32_t>& numbers = lists.emplace_back();
      for (const std::string& id : ids)
        numbers.push_back(ids_.NumberOf(id, [&](std::string_view /*text*/) { return id; }));
    }
    return lists;
  }
  [[nodiscard]] const std::vector<std::string>& ids() const { return ids_.all(); }

 private:
  Numbered<std::string> ids_;
};

// One night's kernels of one task.
struct Night {
  Share undecided;
  // The rest are of those that pass or fail.
  Share failed;
  // By the check's number, up to the highest that failed.
  std::vector<int32_t> by_check;
  const Side::Kernel* first = nullptr;

  void Add(const Side::Kernel& kernel, const Checks::Lists& lists) {
    undecided.Add(!IsDecided(kernel.outcome));
    // Or a night on which few could be decided would look like a good one.
    if (!IsDecided(kernel.outcome)) return;
    if (first == nullptr) first = &kernel;
    failed.Add(kernel.outcome == v1::OUTCOME_FAIL);
    for (const size_t check : lists[kernel.failed_checks]) {
      if (check >= by_check.size()) by_check.resize(check + 1);
      ++by_check[check];
    }
  }
  [[nodiscard]] Share FailedBy(size_t check) const {
    return {check < by_check.size() ? by_check[check] : 0, failed.of};
  }
};

struct Task {
  std::string_view name;
  Night before;
  Night after;
};

using Tasks = std::vector<Task>;
// The strata of each rate, with its name.
using Family = std::vector<std::pair<std::string_view, std::vector<Stratum>>>;

struct Sides {
  const Side& before;
  const Side& after;
  Checks checks;
  Checks::Lists failed_before = checks.ListsOf(before);
  Checks::Lists failed_after = checks.ListsOf(after);
};

struct TaskNames {
  explicit TaskNames(const Side& side) {
    for (const auto& [name, reference_sha256] : side.tasks.all()) {
      if (!name.empty()) names.insert(name);
      has_digests |= !reference_sha256.empty();
    }
  }

  absl::flat_hash_set<std::string_view> names;
  bool has_digests = false;
};

// Kernels whose task is unknown are under the empty name.
Tasks ByTask(const Sides& sides) {
  const TaskNames earlier(sides.before);
  const TaskNames later(sides.after);
  const bool names = !earlier.names.empty() && !later.names.empty();
  const bool digests = earlier.has_digests && later.has_digests;
  // A name on one side only may be a dated folder's, for a text that both sides have.
  const auto name_of = [&](const Side::Task& task) -> std::string_view {
    if (earlier.names.contains(task.name) && later.names.contains(task.name)) return task.name;
    if (digests) return task.reference_sha256;
    return names ? task.name : std::string_view();
  };
  Tasks tasks;
  absl::flat_hash_map<std::string_view, size_t> place_of_name;
  const auto add = [&](const Side& side, const Checks::Lists& lists, Night Task::*night) {
    std::vector<size_t> places;
    for (const Side::Task& task : side.tasks.all()) {
      const auto [entry, is_new] = place_of_name.try_emplace(name_of(task), tasks.size());
      if (is_new) tasks.push_back({.name = entry->first});
      places.push_back(entry->second);
    }
    side.ForEach([&](int64_t /*position*/, const Side::Kernel& kernel) {
      (tasks[places[kernel.task]].*night).Add(kernel, lists);
    });
  };
  add(sides.before, sides.failed_before, &Task::before);
  add(sides.after, sides.failed_after, &Task::after);
  return tasks;
}

// Kernels of one task are alike, so only one of each is an independent draw.
Task OneKernelOfEach(const Tasks& tasks, const Sides& sides) {
  Task sample;
  for (const Task& task : tasks) {
    if (task.before.first) sample.before.Add(*task.before.first, sides.failed_before);
    if (task.after.first) sample.after.Add(*task.after.first, sides.failed_after);
  }
  return sample;
}

std::vector<Stratum> UndecidedStrata(const Tasks& tasks) {
  std::vector<Stratum> strata;
  for (const Task& task : tasks) {
    if (task.before.undecided.of > 0 && task.after.undecided.of > 0)
      strata.push_back({task.before.undecided, task.after.undecided});
  }
  return strata;
}

Tasks Comparable(Tasks tasks, const Sides& sides, std::vector<std::string>& warnings) {
  std::erase_if(tasks, [](const Task& task) { return !task.before.first && !task.after.first; });
  const auto is_shared = [](const Task& task) { return task.before.first && task.after.first; };
  if (std::ranges::none_of(tasks, is_shared)) {
    warnings.emplace_back(
        "No task was judged on both sides. The rates are of each task's first kernel, and harder "
        "tasks would look like a regression.");
    return {OneKernelOfEach(tasks, sides)};
  }
  const size_t left_out = std::erase_if(tasks, std::not_fn(is_shared));
  const int64_t rewritten = std::ranges::count_if(tasks, [](const Task& task) {
    return HaveOtherTasks(*task.before.first, *task.after.first);
  });
  if (rewritten > 0) warnings.push_back(fmt::format("Tasks whose text changed: {}.", rewritten));
  if (std::ranges::count(tasks, "", &Task::name) > 0) {
    warnings.emplace_back(
        "Verdicts that do not name their task are tested as one group, so a harder mix of tasks "
        "would look like a regression.");
  }
  if (left_out > 0) {
    warnings.push_back(
        fmt::format("Tasks left out, as they were judged on one side only: {} of {}.", left_out,
                    left_out + tasks.size()));
  }
  return tasks;
}

Family ByCheck(const Tasks& tasks, const std::vector<std::string>& ids) {
  Family checks;
  for (size_t check = 0; check < ids.size(); ++check) {
    std::vector<Stratum> strata;
    strata.reserve(tasks.size());
    for (const Task& task : tasks)
      strata.push_back({task.before.FailedBy(check), task.after.FailedBy(check)});
    const auto failed = [](const Stratum& one) { return one.before.count + one.after.count > 0; };
    if (std::ranges::any_of(strata, failed)) checks.emplace_back(ids[check], std::move(strata));
  }
  return checks;
}

std::vector<Rate> Tested(Family family, double part, double alpha) {
  std::ranges::sort(family, {}, &Family::value_type::first);
  std::vector<Rate> rates;
  // Most of many small tasks have the counts of another.
  std::map<std::vector<Stratum>, size_t> place_of_strata;
  std::vector<size_t> places;
  std::vector<ExactTest> tests;
  for (auto& [name, strata] : family) {
    Rate& rate = rates.emplace_back(Rate{.name = std::string(name)});
    for (const auto& [before, after] : strata) {
      rate.before = {rate.before.count + before.count, rate.before.of + before.of};
      rate.after = {rate.after.count + after.count, rate.after.of + after.of};
    }
    const auto [entry, is_new] = place_of_strata.try_emplace(std::move(strata), tests.size());
    if (is_new) {
      tests.push_back(TestForRise(entry->first));
    } else {
      ++tests[entry->second].times;
    }
    places.push_back(entry->second);
  }
  const std::vector<double> corrected = CorrectedForMany(tests);
  for (size_t i = 0; i < rates.size(); ++i) {
    rates[i].p = std::min(corrected[places[i]] / part, 1.0);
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
  const Sides sides{before, after};
  Tasks all = ByTask(sides);
  Family overall{{"undecided", UndecidedStrata(all)}, {"overall", {}}};
  const Tasks tasks = Comparable(std::move(all), sides, warnings);
  Family by_task;
  for (const Task& task : tasks) {
    const Stratum stratum{task.before.failed, task.after.failed};
    overall.back().second.push_back(stratum);
    if (!task.name.empty()) by_task.push_back({task.name, {stratum}});
  }
  Rates rates{.alpha = alpha, .tasks = Tested(std::move(by_task), kTasksPart, alpha)};
  for (const Rate& rate : Tested(std::move(overall), kOverallPart, alpha))
    (rate.name == "overall" ? rates.overall : rates.undecided) = rate;
  if (before.fail_fast && after.fail_fast && before.fail_fast != after.fail_fast) {
    warnings.emplace_back("Checks are not compared, since one side did not run them all.");
  } else if (before.has_checks && after.has_checks) {
    rates.checks = Tested(ByCheck(tasks, sides.checks.ids()), kChecksPart, alpha);
  }
  return rates;
}

}  // namespace assay
