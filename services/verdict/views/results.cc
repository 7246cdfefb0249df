#include "verdict/views/results.h"

#include <spdlog/fmt/fmt.h>

namespace assay {

std::string Results::Shortfall() const {
  std::vector<std::string> clauses;
  if (CountMissing() > 0) {
    clauses.push_back(fmt::format("{} of {} kernels have no verdict {}", CountMissing(), total,
                                  file.empty() ? "yet" : "in the file"));
  }
  if (cancelled > 0)
    clauses.push_back(fmt::format("{} of {} kernels were cancelled", cancelled, total));
  return fmt::to_string(fmt::join(clauses, ", and "));
}

v1::Verdict StandInForMissing(const Results& results) {
  v1::Verdict unfinished;
  unfinished.set_id("(unfinished)");
  unfinished.set_outcome(v1::OUTCOME_ERROR);
  unfinished.set_reason(results.Shortfall());
  return unfinished;
}

}  // namespace assay
