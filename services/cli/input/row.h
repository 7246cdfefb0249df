// One record of a table, whatever the file's format.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace assay::cli {

// Methods throw InputError with the cause, but not the place.
struct InputRow {
  static InputRow Of(nlohmann::json object, std::string place);

  // Null if there is none. Failing an exact match, letter case, spaces, "_" and "-" do not count,
  // and "a.b" is the field b of the column a.
  [[nodiscard]] const nlohmann::json* Find(const std::string& column) const;
  [[nodiscard]] bool Has(const std::string& column) const { return Find(column) != nullptr; }
  [[nodiscard]] const nlohmann::json& At(const std::string& column) const;
  [[nodiscard]] const std::string& TextAt(const std::string& column) const;
  // Text, or a whole number's digits.
  [[nodiscard]] std::string NameAt(const std::string& column) const;

  // Such as FILE:LINE.
  std::string place;
  std::vector<std::pair<std::string, nlohmann::json>> cells;
};

// Returns whether to go on.
using TakeRow = std::function<bool(const InputRow&)>;
// Whether a row has the columns of some layout.
using IsKnownRow = std::function<bool(const InputRow&)>;

// Null, blank, or what Python's None and NaN become as text.
bool IsNothing(const nlohmann::json& value);

// In lower case, without spaces, "_" and "-".
std::string Folded(std::string_view name);

}  // namespace assay::cli
