// Tables for a terminal and for Markdown. Cells must be fit for their format already.
#pragma once

#include <string>
#include <vector>

namespace assay::cli {

using Row = std::vector<std::string>;

// Makes users' text safe in one format.
using Quote = std::string (*)(const std::string&);

struct Table {
  std::string title;
  std::string note;
  // The first is the header.
  std::vector<Row> rows;
  // So many columns are of words, and the rest are of figures.
  size_t word_columns = 1;
};

// Both write only the rows.
std::string InColumns(const Table& table);
std::string InMarkdown(const Table& table);

}  // namespace assay::cli
