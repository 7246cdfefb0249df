// assay show and assay report.
#include <unistd.h>

#include "base/text.h"
#include "cli/files/output_file.h"
#include "cli/flags/commands.h"
#include "cli/report/report.h"
#include "cli/source/source.h"
#include "dashboard/html_report.h"

namespace assay::cli {

int ShowVerdict(const Flags& flags, const Signals& signals) {
  Source source(flags.source, {}, signals.any());
  const v1::GetKernelResponse kernel = source.Kernel(flags.id);
  Print(kernel.has_verdict()
            ? DescribeVerdict(kernel.verdict(), source.location(), StyleFor(STDOUT_FILENO))
            : Printable(flags.id) + " has no verdict yet.\n");
  return kernel.verdict().outcome() == v1::OUTCOME_PASS ? kAllPassed : kNotAllPassed;
}

int WriteReport(const Flags& flags, const Signals& signals) {
  Source source(flags.source, {.evidence = true}, signals.any());
  const Results results = source.ReadAll();
  switch (flags.format) {
    case ReportFormat::kText:
      Print(ReportAsText(Tally(results)));
      break;
    case ReportFormat::kJson:
      Print(ReportAsJson(Tally(results)));
      break;
    case ReportFormat::kMarkdown:
      Print(ReportAsMarkdown(Tally(results)));
      break;
    case ReportFormat::kHtml:
      Print(dashboard::ReportAsHtml(results, source.location(),
                                    [&](const std::string& id) { return source.Kernel(id); }));
      break;
  }
  return results.Shortfall().empty() ? kAllPassed : kNotAllPassed;
}

}  // namespace assay::cli
