#include "cli/input/row.h"

#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "common/errors.h"

namespace assay::cli {

using nlohmann::json;

std::string Folded(std::string_view name) {
  std::string folded;
  for (const unsigned char letter : name) {
    if (std::isspace(letter) == 0 && letter != '_' && letter != '-')
      folded += static_cast<char>(std::tolower(letter));
  }
  return folded;
}

bool IsNothing(const json& value) {
  if (!value.is_string()) return value.is_null();
  const std::string_view text = value.get_ref<const std::string&>();
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return true;
  const std::string_view word = text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first);
  return word == "None" || word == "null" || word == "NULL" || word == "nan" || word == "NaN";
}

InputRow InputRow::Of(json object, std::string place) {
  InputRow row{.place = std::move(place)};
  for (auto& [name, value] : object.get_ref<json::object_t&>())
    row.cells.emplace_back(name, std::move(value));
  return row;
}

const json* InputRow::Find(const std::string& column) const {
  if (column.empty()) return nullptr;
  const std::string folded = Folded(column);
  for (const bool exactly : {true, false}) {
    const json* found = nullptr;
    for (const auto& [name, value] : cells) {
      if (exactly ? name != column : Folded(name) != folded) continue;
      if (found != nullptr) throw InputError(fmt::format("two columns are named {:?}", column));
      found = &value;
    }
    if (found != nullptr) return found;
  }
  const size_t dot = column.rfind('.');
  const json* outer = dot == std::string::npos ? nullptr : Find(column.substr(0, dot));
  if (outer == nullptr) return nullptr;
  if (outer->is_null()) return outer;
  const auto inner = outer->find(column.substr(dot + 1));
  return inner == outer->end() ? nullptr : &*inner;
}

const json& InputRow::At(const std::string& column) const {
  const json* value = Find(column);
  if (value == nullptr) throw InputError(fmt::format("the field {:?} is missing", column));
  return *value;
}

const std::string& InputRow::TextAt(const std::string& column) const {
  const json& value = At(column);
  if (value.is_string()) return value.get_ref<const std::string&>();
  throw InputError(
      fmt::format("the field {:?} must be a string, not {}", column,
                  value.is_null() ? "null" : "a JSON " + std::string(value.type_name())));
}

std::string InputRow::NameAt(const std::string& column) const {
  constexpr double kExactBelow = 0x1p53;
  const json& value = At(column);
  if (value.is_number_integer()) return value.dump();
  // pandas makes floats of a column of integers that has a gap.
  if (value.is_number_float()) {
    const double number = value;
    if (number == std::trunc(number) && std::abs(number) < kExactBelow)
      return std::to_string(static_cast<int64_t>(number));
  }
  return TextAt(column);
}

}  // namespace assay::cli
