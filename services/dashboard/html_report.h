// A batch as one HTML file: the dashboard's pages, with their data inside.
#pragma once

#include <functional>
#include <string>

#include "dashboard/views/counts.h"
#include "dashboard/views/grid.h"
#include "verdict/views/verdict_spool.h"

namespace assay::dashboard {

// Every kernel is counted. As many as fit a browser have a row, and fewer their own page, failures
// first.
class HtmlReport {
 public:
  using ReadKernel = std::function<v1::GetKernelResponse(const v1::Verdict&)>;

  void Add(int64_t position, const v1::Verdict& verdict);
  [[nodiscard]] std::string Text(const Results& results, const Location& location,
                                 const ReadKernel& read) const;

 private:
  [[nodiscard]] Json BatchPage(const Results& results) const;

  Counts counts_;
  Grid grid_;
  Json labels_;
  // Those of the grid.
  VerdictSpool passed_;
  VerdictSpool not_passed_;
};

}  // namespace assay::dashboard
