// Which of a table's columns hold what.
#pragma once

#include "cli/input/batch/batch_builder.h"
#include "cli/input/tables/row.h"

namespace assay::cli {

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

}  // namespace assay::cli
