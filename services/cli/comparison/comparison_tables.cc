#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/text.h"
#include "cli/comparison/comparison_tables.h"
#include "cli/terminal/tables.h"
#include "cli/text/words.h"
#include "verdict/policy.h"

namespace assay::cli {
namespace {

constexpr size_t kRowsShown = 20;
constexpr size_t kMostRowsOfText = 10'000;
constexpr size_t kCellWidth = 160;
// GitHub takes 65,536 characters in a comment. This leaves room for the user's own words.
constexpr size_t kMarkdownBytes = 60'000;

std::string ClippedForText(const std::string& text) { return Clipped(Printable(text), kCellWidth); }

// Outside a code span GitHub would act on @names, #numbers and addresses, escaped or not.
std::string AsCodeSpan(const std::string& text) {
  std::string inside;
  for (const char letter : ClippedForText(text)) {
    if (letter != '|') {
      inside += letter;
    } else {  // Parsers disagree on whether a pipe after two backslashes ends the cell.
      inside += inside.ends_with('\\') ? "\\x7c" : "\\|";
    }
  }
  if (inside.empty()) return "";
  std::string fence = "`";
  while (inside.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", inside);
}

std::string DescribeRegressions(const Comparison& comparison) {
  std::vector<std::string> clauses;
  const auto add = [&](int64_t count, const char* one, const char* many) {
    if (count > 0) clauses.push_back(Counted(count, one, many));
  };
  if (comparison.rates) add(comparison.CountRegressions(), "rate rose", "rates rose");
  add(std::ssize(comparison.changes.newly_failing), "kernel newly fails", "kernels newly fail");
  add(comparison.changes.lost_passes, "kernel that passed is undecided or gone",
      "kernels that passed are undecided or gone");
  return fmt::to_string(fmt::join(clauses, ", and "));
}

std::string Headline(const Comparison& comparison) {
  if (comparison.CountRegressions() > 0) {
    return fmt::format("Regression{}: {}", comparison.incomplete ? ", in incomplete results" : "",
                       DescribeRegressions(comparison));
  }
  if (comparison.incomplete) return "Incomplete results: a regression cannot be ruled out";
  if (comparison.before == nullptr) return "No earlier batch to compare with";
  const int64_t kernels = comparison.after->size;
  const int64_t undecided = kernels - CountDecided(*comparison.after);
  if (undecided == 0) return "No regression";
  return fmt::format("No regression, with {} of {} undecided", undecided, kernels);
}

Table SideTable(const Comparison& comparison, Quote quote) {
  Table table{.rows = {{"", "Source", "Labels"}}, .word_columns = 3};
  for (const auto& entry : NoOutcomes()) table.rows[0].push_back(ShortName(entry.first));
  for (const auto& [name, side] :
       {std::pair("Old", comparison.before), {"New", comparison.after}}) {
    if (side == nullptr) continue;
    Row row{name, quote(side->origin), quote(DescribeLabels(side->labels))};
    for (const auto& entry : side->outcomes) row.push_back(std::to_string(entry.second));
    row.resize(table.rows[0].size());
    table.rows.push_back(row);
  }
  return table;
}

Table DifferenceTable(const std::vector<Difference>& differences, Quote quote) {
  Table table{
      .title = "Warning: the set-up differs", .rows = {{"", "Old", "New"}}, .word_columns = 3};
  for (const Difference& difference : differences)
    table.rows.push_back({difference.what, quote(difference.before), quote(difference.after)});
  return table;
}

// With at most `most` of the items, each written by `row_of`.
template <typename Item, typename RowOf>
Table Listing(Table table, const std::vector<Item>& items, size_t most, const RowOf& row_of) {
  table.title += fmt::format(" ({})", items.size());
  for (size_t i = 0; i < std::min(most, items.size()); ++i) table.rows.push_back(row_of(items[i]));
  if (items.size() > most)
    table.note = fmt::format("And {} more, which --format json lists.", items.size() - most);
  return table;
}

std::vector<Table> ChangeTables(const Comparison& comparison, size_t most, Quote quote) {
  const Changes& changes = comparison.changes;
  const auto outcome = [&](const std::optional<v1::Verdict>& verdict) -> std::string {
    if (!verdict) return "-";
    const std::vector<std::string> checks = FailedChecks(*verdict);
    if (checks.empty()) return ShortName(verdict->outcome());
    return "fail: " + quote(fmt::format("{}", fmt::join(checks, " ")));
  };
  const auto outcomes = [&](const char* title, const std::vector<Match>& list, size_t shown) {
    return Listing({title, "", {{"Id", "Old", "New", "Edited", "Reason"}}, 5}, list, shown,
                   [&](const Match& match) -> Row {
                     const Change change = comparison.ChangeAt(match);
                     return {quote(change.latest().id()), outcome(change.before),
                             outcome(change.after), change.Edited(),
                             quote(ReasonOf(change.latest()))};
                   });
  };
  const auto speed = [](const v1::Timing& timing) {
    return fmt::format("{:.4g} ms, {:.3g}x", timing.candidate().median() * 1e3, timing.speedup());
  };
  const size_t few = std::min(most, kRowsShown);
  const auto with_lost_passes = [&](const std::vector<Match>& list) {
    return std::clamp<size_t>(std::ranges::count_if(list, &Match::had_passed), few, most);
  };
  return {outcomes("Newly failing", changes.newly_failing, most),
          outcomes("Undecided", changes.undecided, with_lost_passes(changes.undecided)),
          Listing({"Slower", "", {{"Id", "Edited", "Old", "New"}}, 2}, changes.slower, few,
                  [&](const Match& match) -> Row {
                    const Change change = comparison.ChangeAt(match);
                    return {quote(change.latest().id()), change.Edited(),
                            speed(change.before->timing()), speed(change.after->timing())};
                  }),
          outcomes("Fixed", changes.fixed, few),
          outcomes("Newly decided", changes.newly_decided, few),
          outcomes("Added", changes.added, few),
          outcomes("Removed", changes.removed, with_lost_passes(changes.removed))};
}

std::vector<Table> RateTables(const Rates& rates, size_t most, Quote quote) {
  const auto cell = [](const Share& share) -> std::string {
    if (share.of == 0) return "-";
    return fmt::format("{}/{} ({:.1f}%)", share.count, share.of, *share.Value() * 100);
  };
  const auto row_of = [&](const Rate& rate) -> Row {
    return {quote(rate.name), cell(rate.before), cell(rate.after), fmt::format("{:.2g}", rate.p),
            rate.regressed ? "yes" : "no"};
  };
  const auto header = [](const char* name) { return Row{name, "Old", "New", "p", "Regressed"}; };
  const auto listing = [&](const char* title, const char* name, const std::vector<Rate>& list) {
    const size_t regressed = std::ranges::count_if(list, &Rate::regressed);
    return Listing({title, "", {header(name)}}, list,
                   std::min(most, std::max(regressed, kRowsShown)), row_of);
  };
  Table undecided{"Kernels that neither pass nor fail", "", {header("")}};
  if (rates.undecided.after.count > 0) undecided.rows.push_back(row_of(rates.undecided));
  return {
      {"Failures among judged kernels",
       fmt::format("Each p is corrected for all of the tests. At {} or less it is a regression.",
                   rates.alpha),
       {header(""), row_of(rates.overall)}},
      undecided,
      listing("By check", "Check", rates.checks),
      listing("By task", "Task", rates.tasks)};
}

// Those that have rows, each with at most `most`.
std::vector<Table> TablesOf(const Comparison& comparison, size_t most, Quote quote) {
  std::vector<Table> tables = comparison.rates ? RateTables(*comparison.rates, most, quote)
                                               : ChangeTables(comparison, most, quote);
  tables.insert(tables.begin(), DifferenceTable(comparison.differences, quote));
  std::erase_if(tables, [](const Table& table) { return table.rows.size() == 1; });
  return tables;
}

std::string MarkdownWith(size_t most, const Comparison& comparison) {
  std::string text = fmt::format("## Kernel Assay\n\n**{}**\n\n{}", Headline(comparison),
                                 InMarkdown(SideTable(comparison, AsCodeSpan)));
  for (const std::string& warning : comparison.warnings)
    text += fmt::format("\n**Warning:** {}\n", warning);
  for (const Table& table : TablesOf(comparison, most, AsCodeSpan)) {
    text += fmt::format("\n### {}\n\n{}", table.title, InMarkdown(table));
    if (!table.note.empty()) text += fmt::format("\n{}\n", table.note);
  }
  return text;
}

}  // namespace

std::string ComparisonAsText(const Comparison& comparison) {
  std::string text = fmt::format("{}\n\n{}", Headline(comparison),
                                 InColumns(SideTable(comparison, ClippedForText)));
  if (!comparison.warnings.empty())
    text += fmt::format("\nWarning: {}\n", fmt::join(comparison.warnings, "\nWarning: "));
  for (const Table& table : TablesOf(comparison, kMostRowsOfText, ClippedForText)) {
    text += fmt::format("\n{}\n{}", table.title, InColumns(table));
    if (!table.note.empty()) text += fmt::format("  {}\n", table.note);
  }
  return text;
}

std::string ComparisonAsMarkdown(const Comparison& comparison) {
  constexpr size_t kMostRows = 256;
  for (size_t most = kMostRows;; most /= 2) {
    std::string text = MarkdownWith(most, comparison);
    if (text.size() <= kMarkdownBytes || most == 1) return text;
  }
}

}  // namespace assay::cli
