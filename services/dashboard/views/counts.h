// A batch's figures, which agree with those of `assay report`.
#pragma once

#include "dashboard/views/json.h"
#include "store/database.h"
#include "verdict/rates/statistics.h"

namespace assay::dashboard {

class Counts {
 public:
  // From the database's running totals, without reading a verdict.
  static Counts Stored(coordinator::Database& database, const std::string& batch_id);

  void Add(const v1::Verdict& verdict);
  [[nodiscard]] Json AsJson() const;

 private:
  void AddAlike(const std::string& outcome, bool loose_accepted, bool tolerance_free,
                int64_t kernels);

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
