// A training run: the batches that share the label `run`, placed by their label `step` or by time.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/database.h"

namespace assay::store {

struct TrainingRun {
  std::string name;
  // Otherwise a batch's place is the minute since 1970 in which it was submitted.
  bool by_step = true;
};

// The one with the newest batch first. `by_step` is whether that batch has a step.
std::vector<TrainingRun> ListRuns(Database& database, int most);

// The totals of the batches at one place.
struct RunPoint {
  // Their least and greatest row.
  int64_t first = 0;
  int64_t last = 0;
  int64_t verdicts = 0;
  int64_t passes = 0;
  int64_t decoys = 0;
  int64_t rewarded = 0;
  double reward_sum = 0;
  // Of the judged kernels, by check.
  std::map<std::string, int64_t> failures;
};

struct RunPart {
  // By place, which is absent for a step that is not a whole number.
  std::map<std::optional<int64_t>, RunPoint> points;
  // The row after which the next part starts, or 0 if this is the last.
  int64_t next = 0;
  bool is_finished = false;
};

// Of so many batches after that row. It reads only running totals.
RunPart ReadRunPart(Database& database, const TrainingRun& run, int64_t after, int batches);

struct RunFilter {
  // Places, inclusive.
  int64_t from = 0;
  int64_t to = 0;
  // As in RunPoint. They only narrow the search.
  int64_t first = 0;
  int64_t last = 0;
  // "pass", "decoy", "masked", "rewarded", or the id of a check that failed.
  std::string sort;
};

struct RunKernel {
  std::string batch_id;
  int64_t place = 0;
  std::string id;
  std::string outcome;
  std::optional<double> reward;
  std::string reason;
};

// By batch, and then in the order of their verdicts.
std::vector<RunKernel> ListRunKernels(Database& database, const TrainingRun& run,
                                      const RunFilter& filter, int64_t offset, int most);

}  // namespace assay::store
