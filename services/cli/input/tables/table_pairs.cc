// Makes pairs of the rows of JSON, CSV and Parquet.
#include <absl/strings/ascii.h>
#include <re2/re2.h>
#include <spdlog/fmt/fmt.h>

#include "base/bounds.h"
#include "base/errors.h"
#include "cli/files/json_lines.h"
#include "cli/files/kernelbench_names.h"
#include "cli/input/folders/source_file.h"
#include "cli/input/tables/table_rows.h"

namespace assay::cli {
namespace {

// Without the ".0" that pandas adds in CSV to a column of integers that has a gap.
std::string PartOfId(const InputRow& row, const std::string& column) {
  static const RE2 float_of_integer(R"(^(\d+)\.0$)");
  std::string name = row.NameAt(column);
  if (name.empty()) throw InputError(fmt::format("the field {:?} is empty", column));
  RE2::Replace(&name, float_of_integer, R"(\1)");
  return name;
}

std::string OptionalName(const InputRow& row, const std::string& column) {
  return row.Lacks(column) ? "" : row.NameAt(column);
}

// A plain file may use this name for anything, so what is not a name is passed over.
std::string PlainName(const InputRow& row, const std::string& column) {
  try {
    const std::string name = OptionalName(row, column);
    return name.size() <= kMaxIdBytes && name.find('\n') == std::string::npos ? name : "";
  } catch (const InputError&) {
    return "";
  }
}

std::string MadeId(const InputRow& row, const Layout& layout, BatchBuilder& batch,
                   const v1::Pair& pair) {
  std::string task = pair.task().empty() ? pair.entry_point() : pair.task();
  if (!layout.sample.empty()) {
    if (!layout.level.empty() && row.Has(layout.task)) task = PartOfId(row, layout.task);
    std::string id = (task.empty() ? "" : task + "/") + PartOfId(row, layout.sample);
    const bool may_repeat = !layout.problem.empty() && !batch.options().columns.contains("sample");
    const int64_t repeats = may_repeat ? batch.Count(id) : 0;
    return repeats == 0 ? id : fmt::format("{}/{}", id, repeats);
  }
  const int64_t sample = batch.Count(task);
  if (!layout.level.empty()) return KernelBenchSampleName(task, std::to_string(sample));
  if (!task.empty()) return fmt::format("{}/{}", task, sample);
  if (sample == 0) batch.Note(row.place + ": rows are numbered, for want of --column id=NAME");
  return fmt::format("row/{}", sample);
}

// Gives a pair that has its code its id, task and entry points.
void NamePair(const InputRow& row, const Layout& layout, BatchBuilder& batch, v1::Pair& pair) {
  const auto is_guessed = [&](const char* role) {
    return layout.is_plain && !batch.options().columns.contains(role);
  };
  const auto name_in = [&](const char* role, const std::string& column) {
    // Spaces round a name would make it another's, as they do not in CSV.
    return std::string(absl::StripAsciiWhitespace(is_guessed(role) ? PlainName(row, column)
                                                                   : OptionalName(row, column)));
  };
  const auto entry_point = [&](const char* role, const std::string& column, const std::string& code,
                               const char* keywords) {
    const std::string name = name_in(role, column);
    const bool fits =
        !is_guessed(role) || (name.size() <= kMaxNameBytes && Defines(code, keywords, name));
    return fits ? name : "";
  };
  pair.set_entry_point(entry_point("entry_point", layout.entry_point, pair.reference(), "class"));
  pair.set_candidate_entry_point(entry_point("candidate_entry_point", layout.candidate_entry_point,
                                             pair.candidate(), "class|def"));
  if (layout.level.empty()) {
    pair.set_task(name_in("task", layout.task));
  } else {
    pair.set_task(KernelBenchTaskName(PartOfId(row, layout.level), PartOfId(row, layout.problem)));
  }
  pair.set_id(layout.id.empty() ? MadeId(row, layout, batch, pair) : row.NameAt(layout.id));
}

// A table that was saved with one schema has null for the keys that only other rows have.
Json WithoutNulls(const Json& value) {
  if (!value.is_object()) return value;
  Json::object_t kept;
  for (const auto& [key, part] : value.get_ref<const Json::object_t&>()) {
    if (!part.is_null()) kept.emplace_back(key, WithoutNulls(part));
  }
  return kept;
}

// What it says is the judge's to check.
std::string ContractIn(const InputRow& row, const std::string& column) {
  if (row.Lacks(column)) return "";
  return Within(fmt::format("the field {:?}", column), [&] {
    const Json& cell = row.At(column);
    const LineFormat format{.hint = "a contract is a JSON object"};
    const std::string text = cell.is_string() ? cell.get<std::string>() : cell.dump();
    ParseObject(text, format);
    return WithoutNulls(ParseJson(text, format)).dump();
  });
}

class TableReader {
 public:
  TableReader(const std::string& path, std::string python, BatchBuilder& batch)
      : file_(path, batch.stop()), python_(std::move(python)), batch_(batch) {}

  void AddAll() {
    const int64_t pairs_before = batch_.size();
    const auto add = [this](const InputRow& row) {
      AddRow(row);
      return true;
    };
    ReadRows(file_, batch_.options(), python_, add,
             [this](const std::string& place) { batch_.LeaveOut(place, "it has no code"); });
    if (batch_.size() > pairs_before) return;
    throw InputError(file_.name + ": the file has no pairs" +
                     (layout_ ? ", since no row of it has code" : ""));
  }

 private:
  void AddRow(const InputRow& row) {
    if (!layout_) layout_ = ChooseLayout(row, batch_.options());
    v1::Pair pair;
    const bool has_reference =
        layout_->is_plain || !row.Has(layout_->reference) || !row.Lacks(layout_->reference);
    if (has_reference) pair.set_reference(row.TextAt(layout_->reference));
    const std::optional<std::string> candidate = CandidateIn(row);
    if (candidate) pair.set_candidate(*candidate);
    // Also for a row that is left out, so that later rows keep their numbers.
    NamePair(row, *layout_, batch_, pair);
    const bool has_task = has_reference && !IsRemark(pair);
    if (has_task && candidate) {
      pair.set_contract(ContractIn(row, layout_->contract));
      return batch_.Add(std::move(pair), row.place);
    }
    batch_.LeaveOut(row.place, fmt::format("{:?} has no code in {:?}", pair.id(),
                                           has_task ? layout_->candidate : layout_->reference));
  }

  // A row of totals or units has one line on each side, and no letter on either. Below programs,
  // one side may be a label.
  bool IsRemark(const v1::Pair& pair) {
    static const RE2 no_code(R"([^\pL\n]*)");
    const int blanks = static_cast<int>(RE2::FullMatch(pair.reference(), no_code)) +
                       static_cast<int>(RE2::FullMatch(pair.candidate(), no_code));
    has_programs_ |= pair.reference().find('\n') != std::string::npos;
    return blanks >= (has_programs_ ? 1 : 2) &&
           (pair.reference() + pair.candidate()).find('\n') == std::string::npos;
  }

  std::optional<std::string> CandidateIn(const InputRow& row) {
    const std::string& column = layout_->candidate;
    if (layout_->is_plain) return row.TextAt(column);
    // A generator that returned nothing has failed, and that must not vanish from the rates. But
    // CSV has no null, so saving as CSV makes a blank of a row that was left out before.
    if (row.At(column).is_string() &&
        row.TextAt(column).find_first_not_of(" \t\r\n") == std::string::npos) {
      if (!std::exchange(noted_blank_, true)) {
        batch_.Note(
            fmt::format("{}: {:?} is blank; such rows fail, and those with None are left out",
                        row.place, column));
      }
      return row.TextAt(column);
    }
    return row.Lacks(column) ? std::nullopt
                             : ReplyIn(row, *layout_, [this] { return FirstRound(); });
  }

  int FirstRound() {
    if (rounds_) return rounds_->first;
    rounds_ = CountRounds(*layout_, [this](const TakeRow& take) {
      ReadRows(file_, batch_.options(), python_, take);
    });
    if (!rounds_->is_sure)
      batch_.Note(fmt::format("{}: {:?} is taken to count from {}", file_.name, layout_->round,
                              rounds_->first));
    return rounds_->first;
  }

  InputFile file_;
  std::string python_;
  BatchBuilder& batch_;
  std::optional<Layout> layout_;
  std::optional<RoundCount> rounds_;
  bool noted_blank_ = false;
  bool has_programs_ = false;
};

}  // namespace

void AddTable(const std::string& path, const std::string& python, BatchBuilder& batch) {
  TableReader(path, python, batch).AddAll();
}

}  // namespace assay::cli
