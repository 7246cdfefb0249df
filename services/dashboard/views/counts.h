// A batch's figures, which agree with those of `assay report`.
#pragma once

#include "dashboard/views/json.h"
#include "store/history.h"
#include "verdict/check_titles.h"
#include "verdict/policy.h"
#include "verdict/rates/statistics.h"

namespace assay::dashboard {

class Counts {
 public:
  explicit Counts(const store::Totals& totals = {}) {
    for (const store::Totals::Alike& alike : totals.outcomes) AddAlike(alike);
    for (const auto& [id, failed, applied] : totals.checks) failures_[id] = {failed, applied};
  }

  void Add(const v1::Verdict& verdict) {
    AddAlike({ShortName(verdict.outcome()), verdict.loose_test(), verdict.tolerance_free(), 1});
    if (!IsJudged(verdict.outcome())) return;
    for (const v1::Check& check : verdict.checks()) {
      if (check.status() != v1::Check::STATUS_NOT_APPLICABLE)
        failures_[check.id()].Add(check.status() == v1::Check::STATUS_FAIL);
    }
  }

  [[nodiscard]] Json AsJson() const {
    Json checks = Json::array();
    for (const auto& [id, share] : failures_) {
      const Interval interval = share.Wilson().value_or(Interval{});
      checks.push_back({{"id", id},
                        {"title", TitleOf(id)},
                        {"count", share.count},
                        {"of", share.of},
                        {"low", interval.low},
                        {"high", interval.high}});
    }
    return {{"outcomes", outcomes_},
            {"loose_accepted", loose_accepted_},
            {"missed", missed_},
            {"tolerance_free", tolerance_free_},
            {"checks", checks}};
  }

 private:
  void AddAlike(const store::Totals::Alike& alike) {
    const auto& [outcome, loose_accepted, tolerance_free, kernels] = alike;
    outcomes_[outcome] += kernels;
    const bool judged =
        outcome != ShortName(v1::OUTCOME_TASK_DEFECT) && outcome != ShortName(v1::OUTCOME_ERROR);
    if (loose_accepted && judged) loose_accepted_ += kernels;
    if (loose_accepted && outcome == ShortName(v1::OUTCOME_FAIL)) missed_ += kernels;
    if (tolerance_free) tolerance_free_ += kernels;
  }

  std::map<std::string, int64_t> outcomes_;
  // Among those that were judged.
  int64_t loose_accepted_ = 0;
  // Those that the loose test accepts and that fail.
  int64_t missed_ = 0;
  int64_t tolerance_free_ = 0;
  // By check, among the judged kernels to which it applied.
  std::map<std::string, Share> failures_;
};

}  // namespace assay::dashboard
