#include "cli/input/table_pairs.h"

#include <spdlog/fmt/fmt.h>

#include <utility>

#include "cli/input/conversation.h"
#include "cli/input/layout.h"
#include "cli/input/row_names.h"
#include "cli/input/table_rows.h"
#include "common/errors.h"

namespace assay::cli {
namespace {

bool IsBlankText(const nlohmann::json& value) {
  return value.is_string() &&
         value.get_ref<const std::string&>().find_first_not_of(" \t\r\n") == std::string::npos;
}

class TableReader {
 public:
  TableReader(const std::string& path, std::string python, BatchBuilder& batch)
      : file_(path, batch.stop()), python_(std::move(python)), batch_(batch) {}

  void AddAll() {
    const int64_t pairs_before = batch_.size();
    const int64_t left_out_before = batch_.left_out();
    ReadRows(file_, batch_.options(), python_, [this](const InputRow& row) {
      AddRow(row);
      return true;
    });
    if (batch_.size() > pairs_before) return;
    throw InputError(file_.name() + ": the file has no pairs" +
                     (batch_.left_out() > left_out_before ? ", since no row of it has code" : ""));
  }

 private:
  void AddRow(const InputRow& row) {
    if (!layout_) layout_ = ChooseLayout(row, batch_.options());
    v1::Pair pair;
    const bool has_reference = layout_->is_plain || !IsNothing(row.At(layout_->reference));
    if (has_reference) pair.set_reference(row.TextAt(layout_->reference));
    const std::optional<std::string> candidate = CandidateIn(row);
    if (candidate) pair.set_candidate(*candidate);
    // Also for a row that is left out, so that later rows keep their numbers.
    NamePair(row, *layout_, batch_, pair);
    if (has_reference && candidate) return batch_.Add(std::move(pair), row.place);
    batch_.LeaveOut(row.place,
                    fmt::format("{:?} has no code in {:?}", pair.id(),
                                has_reference ? layout_->candidate : layout_->reference));
  }

  std::optional<std::string> CandidateIn(const InputRow& row) {
    const std::string& column = layout_->candidate;
    if (layout_->is_plain) return row.TextAt(column);
    // A generator that returned nothing has failed, and that must not vanish from the rates.
    if (IsBlankText(row.At(column))) {
      NoteFirstBlank(row, column);
      return row.TextAt(column);
    }
    if (IsNothing(row.At(column))) return std::nullopt;
    const auto turns = AssistantTurns(row, column);
    if (!turns) return row.TextAt(column);
    if (turns->empty()) return std::nullopt;
    const std::optional<int64_t> round = RoundIn(row, layout_->round);
    const int64_t index = round ? *round - FirstRound() : -1;
    if (index >= std::ssize(*turns)) {
      throw InputError(fmt::format("{:?} is {}, but the assistant has only {} turns",
                                   layout_->round, *round, turns->size()));
    }
    return index < 0 ? turns->back() : (*turns)[index];
  }

  // CSV has no null, so saving as CSV makes a blank of a row that was left out before.
  void NoteFirstBlank(const InputRow& row, const std::string& column) {
    if (std::exchange(noted_blank_, true)) return;
    batch_.Note(fmt::format("{}: {:?} is blank; such rows fail, and those with None are left out",
                            row.place, column));
  }

  // Only the rows can tell whether rounds count from 0 or from 1.
  int FirstRound() {
    if (first_round_) return *first_round_;
    bool has_zero = false;
    bool has_last = false;
    try {
      ReadRows(file_, batch_.options(), python_, [&](const InputRow& row) {
        const std::optional<int64_t> round = RoundIn(row, layout_->round);
        const auto turns = AssistantTurns(row, layout_->candidate);
        if (!round || !turns || turns->empty()) return true;
        has_zero |= *round == 0;
        has_last = *round == std::ssize(*turns);
        return !has_last;
      });
    } catch (const InputError&) {
      return *(first_round_ = has_zero ? 0 : 1);  // The main pass will report it in its turn.
    }
    first_round_ = has_zero && !has_last ? 0 : 1;
    if (!has_last) {
      batch_.Note(fmt::format("{}: {:?} is taken to count from {}", file_.name(), layout_->round,
                              *first_round_));
    }
    return *first_round_;
  }

  InputFile file_;
  std::string python_;
  BatchBuilder& batch_;
  std::optional<Layout> layout_;
  std::optional<int> first_round_;
  bool noted_blank_ = false;
};

}  // namespace

void AddTable(const std::string& path, const std::string& python, BatchBuilder& batch) {
  TableReader(path, python, batch).AddAll();
}

}  // namespace assay::cli
