// A batch's figures, which agree with those of `assay report`.
#pragma once

#include "dashboard/views/json.h"
#include "store/history.h"
#include "verdict/rates/statistics.h"

namespace assay::dashboard {

class Counts {
 public:
  explicit Counts(const store::Totals& totals = {});

  void Add(const v1::Verdict& verdict);
  [[nodiscard]] Json AsJson() const;

 private:
  void AddAlike(const store::Totals::Alike& alike);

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
