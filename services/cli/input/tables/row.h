// One record of a table, whatever the file's format.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace assay::cli {

using Json = nlohmann::ordered_json;

// Failing an exact match of a column's name, letter case, spaces, "_" and "-" do not count, and
// "a.b" is the field b of the column a. Methods throw InputError with the cause, but not the place.
struct InputRow {
  [[nodiscard]] bool Has(const std::string& column) const;
  // Refuses a column that is missing, or there twice.
  [[nodiscard]] const Json& At(const std::string& column) const;
  [[nodiscard]] const std::string& TextAt(const std::string& column) const;
  // Text, or a whole number's digits.
  [[nodiscard]] std::string NameAt(const std::string& column) const;
  // Whether it is missing, null, blank, or what Python's None and NaN become as text.
  [[nodiscard]] bool Lacks(const std::string& column) const;

  // Only an object has columns.
  const Json& cells;
  // Such as FILE:LINE.
  std::string place;
};

// An object with as many cells as there are both names and values. Names may repeat.
Json NamedCells(const std::vector<std::string>& names, Json::array_t values);

// In lower case, without spaces, "_" and "-".
std::string Folded(std::string_view name);

}  // namespace assay::cli
