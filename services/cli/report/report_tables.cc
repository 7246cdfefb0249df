#include <spdlog/fmt/fmt.h>

#include "base/text.h"
#include "cli/report/report.h"
#include "cli/terminal/tables.h"
#include "cli/text/descriptions.h"
#include "cli/text/words.h"
#include "verdict/check_titles.h"
#include "verdict/policy.h"

namespace assay::cli {
namespace {

std::string Cell(int64_t count) { return std::to_string(count); }

std::string Cell(const Share& share) {
  const std::optional<Interval> interval = share.Wilson();
  if (!interval) return "-";
  return fmt::format("{:.1f}% ({:.1f}-{:.1f})", *share.Value() * 100, interval->low * 100,
                     interval->high * 100);
}

Table OutcomeTable(const Statistics& statistics) {
  Table table{
      "Outcomes",
      fmt::format("Judged kernels: {}. error and task_defect say nothing about a kernel, and are "
                  "in no share.\n"
                  "An inconclusive kernel is judged, and is neither a pass nor a violation.",
                  statistics.judged),
      {{"Outcome", "Kernels", "Share of judged"}}};
  for (const auto& [outcome, count] : statistics.outcomes)
    table.rows.push_back({ShortName(outcome), Cell(count),
                          Cell(Share{count, IsJudged(outcome) ? statistics.judged : 0})});
  if (statistics.without_verdict > 0)
    table.rows.push_back({"no verdict", Cell(statistics.without_verdict), "-"});
  return table;
}

Table ViolationTable(const char* title, const char* note, const Violations& all_checks,
                     const Violations& twelve_gates) {
  Table table{title, note, {{"Violation", "Kernels", "Of", "Share", "Inconclusive"}}};
  const auto add = [&table](const std::string& label, const Share& share, const Split& split) {
    table.rows.push_back(
        {label, Cell(share.count), Cell(share.of), Cell(share), Cell(split.inconclusive)});
  };
  const auto add_all = [&add](const std::string& scope, const Violations& violations) {
    add(scope + ": any, under contract", violations.contract.failed, violations.contract);
    add(scope + ": any, under strict", violations.strict.failed, violations.strict);
    add(scope + ": tolerance-free", violations.tolerance_free, violations.contract);
  };
  add_all("All checks", all_checks);
  add_all("The twelve gates alone", twelve_gates);
  return table;
}

Table CheckTable(const Statistics& statistics, Quote quote) {
  Table table{
      "Failures by check",
      "Of judged kernels, whatever the policy. Rates are among those where the check applied.",
      {{"Check", "Pass", "Fail", "Refused", "Inconclusive", "N/A", "Rate",
        "Rate if loose accepts"}}};
  for (CheckCounts counts : statistics.checks) {
    const std::string_view title = TitleOf(counts.id);
    Row row{title.empty() ? quote(counts.id) : fmt::format("{} {}", counts.id, title)};
    for (const v1::Check::Status status :
         {v1::Check::STATUS_PASS, v1::Check::STATUS_FAIL, v1::Check::STATUS_REFUSED,
          v1::Check::STATUS_INCONCLUSIVE, v1::Check::STATUS_NOT_APPLICABLE})
      row.push_back(Cell(counts.statuses[status]));
    row.insert(row.end(), {Cell(counts.failures.judged), Cell(counts.failures.loose_accepted)});
    table.rows.push_back(row);
  }
  return table;
}

Table LooseTable(const Statistics& statistics) {
  Table table{"Against the loose test",
              "Judged kernels, by their outcome here.",
              {{"The loose test", "Pass", "Fail", "Inconclusive", "Share that fail"}}};
  const auto add = [&table](const char* label, const Split& split) {
    table.rows.push_back({label, Cell(split.Passed()), Cell(split.failed.count),
                          Cell(split.inconclusive), Cell(split.failed)});
  };
  add("accepts", statistics.loose_accepted);
  add("rejects", statistics.loose_rejected);
  if (statistics.loose_not_tried.failed.of > 0)
    add("could not be tried", statistics.loose_not_tried);
  return table;
}

std::vector<Table> TablesOf(const Statistics& statistics, Quote quote) {
  return {OutcomeTable(statistics),
          ViolationTable(
              "Violations among all judged kernels",
              "Under strict, refusals count too. Tolerance-free violations are under contract.",
              statistics.all_checks.judged, statistics.twelve_gates.judged),
          ViolationTable(
              "Violations among those that the loose test accepts",
              "Compare the twelve gates here with arXiv 2608.12700, which found on its own corpus\n"
              "62.1% with any violation (refusals too) and 39.5% with a tolerance-free one.",
              statistics.all_checks.loose_accepted, statistics.twelve_gates.loose_accepted),
          CheckTable(statistics, quote), LooseTable(statistics)};
}

std::string Preamble(const Statistics& statistics, Quote quote) {
  std::string text =
      statistics.shortfall.empty() ? "" : "Incomplete: " + statistics.shortfall + ".\n\n";
  text += Counted(statistics.kernels) + " from " + quote(statistics.origin);
  const char* lead = ", on ";
  for (const std::string& device : statistics.devices)
    text += std::exchange(lead, " and ") + quote(DescribeDevice(device));
  lead = ".\nOutcomes follow the policy ";
  for (const std::string& policy : statistics.policies)
    text += std::exchange(lead, " or ") + quote(policy);
  return text + ".\nBrackets hold 95% Wilson intervals.\n";
}

std::string QuoteForText(const std::string& text) { return Printable(text); }

// Markdown lets a backslash make any ASCII punctuation literal.
std::string QuoteForMarkdown(const std::string& text) {
  std::string quoted;
  for (const char letter : Printable(text)) {
    if (std::ispunct(static_cast<unsigned char>(letter)) != 0 && letter != ',') quoted += '\\';
    quoted += letter;
  }
  return quoted;
}

}  // namespace

std::string ReportAsText(const Statistics& statistics) {
  std::string text = Preamble(statistics, QuoteForText);
  for (const Table& table : TablesOf(statistics, QuoteForText))
    text += fmt::format("\n{}\n{}\n{}\n\n{}", table.title, std::string(table.title.size(), '-'),
                        table.note, InColumns(table));
  return text;
}

std::string ReportAsMarkdown(const Statistics& statistics) {
  std::string text = "# Kernel Assay report\n\n" + Preamble(statistics, QuoteForMarkdown);
  for (const Table& table : TablesOf(statistics, QuoteForMarkdown))
    text += fmt::format("\n## {}\n\n{}\n\n{}", table.title, table.note, InMarkdown(table));
  return text;
}

}  // namespace assay::cli
