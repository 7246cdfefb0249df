// The rows of a table, one at a time. Readers throw InputError with file, line and cause.
#pragma once

#include <functional>

#include "cli/files/input_file.h"
#include "cli/input/batch/batch_builder.h"
#include "cli/input/tables/row.h"

namespace assay::cli {

// Which of a table's columns hold what.
// Each is a column's name, or empty.
struct Layout {
  std::string reference;
  std::string candidate;
  std::string id;
  std::string entry_point;
  // Which turn of a conversation holds the candidate.
  std::string round;
  // KernelBench's numbers for the task.
  std::string level;
  std::string problem;
  std::string task;
  // Tells a task's candidates apart, but may repeat.
  std::string sample;
  std::string candidate_entry_point;
  // Our own, in which every row is a pair and other columns may hold anything.
  bool is_plain = false;
  std::string contract = "contract";
};

bool HasKnownColumns(const InputRow& row, const InputOptions& options);

// From a table's first row. Of the columns that make ids, it keeps those that the row has. Throws
// InputError if no layout fits, or several do.
Layout ChooseLayout(const InputRow& row, const InputOptions& options);

// Returns whether to go on.
using TakeRow = std::function<bool(const InputRow&)>;
// Hears the place of each list of records that is not one of pairs.
using PassOver = std::function<void(const std::string&)>;

// The content tells the format. Puts the row's place before an InputError that `take` throws.
void ReadRows(
    const InputFile& file, const InputOptions& options, const std::string& python,
    const TakeRow& take, const PassOver& pass_over = [](const std::string&) {});

// Makes a pair of each row.
void AddTable(const std::string& path, const std::string& python, BatchBuilder& batch);

// What the reader of each format gives its rows to.
struct RowSink {
  // Whether these cells have the columns of some layout.
  std::function<bool(const Json&)> is_known;
  TakeRow take;
  PassOver pass_over;
};

// The header is the first line that has known columns when split at commas, semicolons, tabs or
// bars. If none near the top has, `take` gets the likeliest line as its own row.
void ReadCsvRows(ByteReader bytes, const RowSink& sink);

// Objects one after another, in arrays or not, however they are spread over lines. One that holds a
// whole table stands for its rows.
void ReadJsonRows(ByteReader bytes, const RowSink& sink);

// Each with its path in the object. None if that is not a whole table.
using InnerRows = std::vector<std::pair<std::string, Json>>;
InnerRows RowsInside(const InputRow& outer, const RowSink& sink);

struct RoundCount {
  int first;
  bool is_sure;
};

// Only a pass over the rows can tell whether rounds count from 0 or from 1.
RoundCount CountRounds(const Layout& layout, const std::function<void(const TakeRow&)>& read_rows);

// The candidate's text or, of a list of messages, the assistant's whole turn of the row's round.
// Nothing if the assistant has no turn. Throws InputError with the cause.
std::optional<std::string> ReplyIn(const InputRow& row, const Layout& layout,
                                   const std::function<int()>& first_round);

}  // namespace assay::cli
