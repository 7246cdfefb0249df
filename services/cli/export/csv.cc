// A row a kernel, for a spreadsheet.
#include "cli/export/formats.h"

#include <csv.h>
#include <re2/re2.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "verdict/check_titles.h"
#include "verdict/policy.h"

namespace assay::cli {
namespace {

bool WouldNotStayText(const std::string& text) {
  static const RE2 formula(R"(^[-=+@#' ＝＋－＠]|(?i)^[^a-z_\d]*(true|false)[^a-z_\d]*$)");
  // Such as 1e5, 3 pm, May 5 and 2025-01-02T03:04Z.
  static const RE2 number_or_date(fmt::format(
      "(?i)({0})?([^a-z_]+({0}|[ap]m?|[etz])?)+",
      "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|"
      "oct(ober)?|nov(ember)?|dec(ember)?"));
  return RE2::PartialMatch(text, formula) ||
         (text.find_first_of("0123456789") != std::string::npos &&
          RE2::FullMatch(text, number_or_date));
}

std::string TextCell(const std::string& raw) {
  if (raw.empty()) return "";
  std::string text = Printable(raw);
  if (WouldNotStayText(text)) text.insert(0, "'");
  std::string cell(2 * text.size() + 2, '\0');
  cell.resize(csv_write(cell.data(), cell.size(), text.data(), text.size()));
  return cell;
}

std::string StatusCell(const v1::Verdict& verdict, const std::string& id) {
  const auto check = std::ranges::find(verdict.checks(), id, &v1::Check::id);
  return check == verdict.checks().end() ? "" : ShortName(check->status());
}

// The same for every batch, but for the checks of a later release and the labels at the end.
struct CsvColumns {
  explicit CsvColumns(const VerdictSpool& verdicts) {
    for (const KnownCheck& known : kKnownChecks) checks.emplace_back(known.id);
    verdicts.ForEach([this](int64_t /*position*/, const v1::Verdict& verdict) {
      Note(verdict.id() + verdict.task() + verdict.reason() + verdict.device());
      for (const v1::Check& check : verdict.checks()) {
        if (std::ranges::count(checks, check.id()) == 0) Note(checks.emplace_back(check.id()));
      }
      for (const auto& [name, value] : verdict.labels()) {
        labels.insert(name);
        Note(name + value);
      }
    });
  }

  void Note(const std::string& text) {
    is_ascii &=
        std::ranges::all_of(Printable(text), [](unsigned char byte) { return byte < 0x80; });
  }

  // Of all the cells.
  bool is_ascii = true;
  std::vector<std::string> checks;
  std::set<std::string> labels;
};

using TitledCells = std::vector<std::pair<std::string, std::string>>;

TitledCells CellsOf(const v1::Verdict& verdict, const CsvColumns& columns) {
  const v1::Timing& timing = verdict.timing();
  const auto timed = [&](double value) {
    return verdict.has_timing() ? fmt::format("{:.6g}", value) : "";
  };
  const std::vector<std::string> failed = ChecksThatFoundFault(verdict);
  TitledCells cells{
      {"id", TextCell(verdict.id())},
      {"task", TextCell(verdict.task())},
      {"outcome", ShortName(verdict.outcome())},
      {"loose_test", verdict.has_loose_test() ? fmt::to_string(verdict.loose_test()) : ""},
      {"tolerance_free", fmt::to_string(verdict.tolerance_free())},
      {"failed_checks", TextCell(fmt::to_string(fmt::join(failed, " ")))},
      {"reason", TextCell(verdict.reason())},
      {"speedup", timed(timing.speedup())},
      {"speedup_low", timed(timing.speedup_low())},
      {"speedup_high", timed(timing.speedup_high())},
      {"candidate_seconds", timed(timing.candidate().median())},
      {"reference_seconds", timed(timing.reference().median())},
      {"device", TextCell(verdict.device())},
      {"seed", TextCell(std::to_string(verdict.seed()))},
      {"audit_seconds", fmt::format("{:.3f}", verdict.seconds())},
      {"reward", verdict.has_reward() ? fmt::format("{:.6g}", verdict.reward()) : ""},
  };
  for (const std::string& id : columns.checks)
    cells.emplace_back(TextCell(id), StatusCell(verdict, id));
  for (const std::string& name : columns.labels) {
    cells.emplace_back(TextCell("label:" + name),
                       verdict.labels().contains(name) ? TextCell(verdict.labels().at(name)) : "");
  }
  return cells;
}

}  // namespace

void WriteCsv(const Results& results, const VerdictSpool& verdicts, const Sink& sink) {
  const CsvColumns columns(verdicts);
  const auto add_row = [&](const v1::Verdict& verdict, bool names) {
    std::string row;
    for (const auto& [name, cell] : CellsOf(verdict, columns)) row += (names ? name : cell) + ',';
    row.back() = '\n';
    sink(row);
  };
  // Without the mark Excel misreads all but ASCII, and with it some programs misread the header.
  if (!columns.is_ascii) sink(kByteOrderMark);
  add_row({}, /*names=*/true);
  verdicts.ForEach(
      [&](int64_t /*position*/, const v1::Verdict& verdict) { add_row(verdict, /*names=*/false); });
  if (results.CountMissing() > 0) add_row(StandInForMissing(results), /*names=*/false);
}

}  // namespace assay::cli
