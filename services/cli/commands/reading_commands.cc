// assay show and assay report.
#include <unistd.h>

#include "base/text.h"
#include "cli/commands/batch_run.h"
#include "cli/files/output_file.h"
#include "cli/flags/commands.h"
#include "cli/report/report.h"
#include "cli/source/source.h"
#include "dashboard/html_report.h"

namespace assay::cli {

int ShowVerdict(const Flags& flags, const Signals& signals) {
  Source source(Chosen(flags, signals.any()), {}, signals.any());
  const v1::GetKernelResponse kernel = source.Kernel(flags.id);
  Print(kernel.has_verdict()
            ? DescribeVerdict(kernel.verdict(), source.location(), StyleFor(STDOUT_FILENO))
            : Printable(flags.id) + " has no verdict yet.\n");
  return kernel.verdict().outcome() == v1::OUTCOME_PASS ? kAllPassed : kNotAllPassed;
}

int WriteReport(const Flags& flags, const Signals& signals) {
  Source source(Chosen(flags, signals.any()), {.evidence = true}, signals.any());
  Results results;
  Statistics statistics;
  dashboard::HtmlReport html;
  source.Read(/*wait=*/false, results, [&](int64_t position, const v1::Verdict& verdict) {
    flags.format == ReportFormat::kHtml ? html.Add(position, verdict) : statistics.Add(verdict);
  });
  statistics.Close(results);
  const auto kernel_of = [&](const v1::Verdict& verdict) {
    if (results.file.empty()) return source.Kernel(verdict.id());
    v1::GetKernelResponse kernel;
    *kernel.mutable_verdict() = verdict;
    return kernel;
  };
  switch (flags.format) {
    case ReportFormat::kText:
      Print(ReportAsText(statistics));
      break;
    case ReportFormat::kJson:
      Print(ReportAsJson(statistics));
      break;
    case ReportFormat::kMarkdown:
      Print(ReportAsMarkdown(statistics));
      break;
    case ReportFormat::kHtml:
      Print(html.Text(results, source.location(), kernel_of));
      break;
  }
  return results.Shortfall().empty() ? kAllPassed : kNotAllPassed;
}

}  // namespace assay::cli
