#include "cli/input/tables/row.h"

#include <re2/re2.h>
#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "base/errors.h"

namespace assay::cli {
namespace {

std::vector<const Json*> CellsNamed(const Json& cells, const std::string& column) {
  if (column.empty() || !cells.is_object()) return {};
  const std::string folded = Folded(column);
  std::vector<const Json*> found;
  for (const bool exactly : {true, false}) {
    for (const auto& [name, cell] : cells.get_ref<const Json::object_t&>()) {
      if (exactly ? name == column : Folded(name) == folded) found.push_back(&cell);
    }
    if (!found.empty()) return found;
  }
  const size_t dot = column.rfind('.');
  if (dot != std::string::npos) found = CellsNamed(cells, column.substr(0, dot));
  if (found.size() != 1 || found[0]->is_null()) return found;
  return CellsNamed(*found[0], column.substr(dot + 1));
}

}  // namespace

std::string Folded(std::string_view name) {
  std::string folded;
  for (const unsigned char letter : name) {
    if (std::isspace(letter) == 0 && letter != '_' && letter != '-')
      folded += static_cast<char>(std::tolower(letter));
  }
  return folded;
}

Json NamedCells(const std::vector<std::string>& names, Json::array_t values) {
  Json::object_t cells;
  cells.reserve(names.size());
  for (size_t i = 0; i < std::min(names.size(), values.size()); ++i)
    cells.emplace_back(names[i], std::move(values[i]));
  return cells;
}

bool InputRow::Has(const std::string& column) const { return !CellsNamed(cells, column).empty(); }

const Json& InputRow::At(const std::string& column) const {
  const std::vector<const Json*> found = CellsNamed(cells, column);
  if (found.empty()) throw InputError(fmt::format("the field {:?} is missing", column));
  if (found.size() > 1) throw InputError(fmt::format("two columns are named {:?}", column));
  return *found[0];
}

const std::string& InputRow::TextAt(const std::string& column) const {
  const Json& value = At(column);
  if (value.is_string()) return value.get_ref<const std::string&>();
  throw InputError(
      fmt::format("the field {:?} must be a string, not {}", column,
                  value.is_null() ? "null" : "a JSON " + std::string(value.type_name())));
}

std::string InputRow::NameAt(const std::string& column) const {
  constexpr double kExactBelow = 0x1p53;
  const Json& value = At(column);
  if (value.is_number_integer()) return value.dump();
  // pandas makes floats of a column of integers that has a gap.
  const double number = value.is_number() ? value.get<double>() : kExactBelow;
  if (number != std::trunc(number) || std::abs(number) >= kExactBelow) return TextAt(column);
  return std::to_string(static_cast<int64_t>(number));
}

bool InputRow::Lacks(const std::string& column) const {
  static const RE2 nothing(R"(\s*(None|null|NULL|nan|NaN)?\s*)");
  if (!Has(column) || At(column).is_null()) return true;
  return At(column).is_string() && RE2::FullMatch(TextAt(column), nothing);
}

}  // namespace assay::cli
