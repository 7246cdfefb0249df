#include "cli/terminal/tables.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

namespace assay::cli {

std::string InColumns(const Table& table) {
  std::vector<size_t> widths(table.rows.front().size());
  for (const Row& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      text += i < table.word_columns ? fmt::format("  {:<{}}", row[i], widths[i])
                                     : fmt::format("  {:>{}}", row[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string InMarkdown(const Table& table) {
  const auto line = [](const Row& row) { return fmt::format("| {} |\n", fmt::join(row, " | ")); };
  Row rule(table.word_columns, "---");
  rule.resize(table.rows.front().size(), "--:");
  std::string text = line(table.rows.front()) + line(rule);
  for (size_t i = 1; i < table.rows.size(); ++i) text += line(table.rows[i]);
  return text;
}

}  // namespace assay::cli
