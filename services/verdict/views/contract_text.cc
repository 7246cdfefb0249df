#include "verdict/views/contract_text.h"

#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "verdict/views/verdict_json.h"

namespace assay {
namespace {

using Field = nlohmann::ordered_json;

// `of_numbers` says that strings stand for the infinities.
std::string AsLiteral(const Field& value, bool of_numbers = false) {
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  // Unlike float("inf"), this is a literal.
  if (of_numbers && value.is_string()) return value == "-Infinity" ? "-1e999" : "1e999";
  if (value.is_primitive()) return value.dump(-1, ' ', false, Field::error_handler_t::replace);
  std::vector<std::string> parts;
  for (const auto& [key, part] : value.items()) {
    parts.push_back(value.is_array() ? AsLiteral(part, of_numbers)
                                     : AsLiteral(key) + ": " +
                                           AsLiteral(part, key == "range" || key == "values"));
  }
  return value.is_array() ? fmt::format("[{}]", fmt::join(parts, ", "))
                          : fmt::format("{{{}}}", fmt::join(parts, ", "));
}

bool IsInferred(const v1::Verdict& verdict, const std::string& path) {
  return std::ranges::count(verdict.inferred(), path) > 0;
}

// An object goes on one line unless it is a section, or a field of it needs a comment.
std::string EntriesOf(const v1::Verdict& verdict, const Field& object, const std::string& prefix,
                      int depth) {
  const std::string indent(4 * static_cast<size_t>(depth), ' ');
  std::string text;
  for (const auto& entry : object.items()) {
    const std::string path = prefix + entry.key();
    const char* comment = IsInferred(verdict, path) ? "  # inferred" : "";
    const auto is_inside = [&](const std::string& other) { return other.starts_with(path + "."); };
    if (entry.value().is_object() && !entry.value().empty() &&
        (depth == 1 || std::ranges::any_of(verdict.inferred(), is_inside))) {
      text += fmt::format("{0}{1}: {{{2}\n{3}{0}}},\n", indent, AsLiteral(entry.key()), comment,
                          EntriesOf(verdict, entry.value(), path + ".", depth + 1));
    } else {
      const std::string braced = AsLiteral(Field::object({{entry.key(), entry.value()}}));
      text += fmt::format("{}{},{}\n", indent, braced.substr(1, braced.size() - 2), comment);
    }
  }
  return text;
}

std::string InBrief(const v1::Verdict& verdict, const Field& object, const std::string& prefix) {
  std::vector<std::string> fields;
  for (const auto& [key, value] : object.items()) {
    if (value.is_object()) continue;
    std::string text = AsLiteral(value);
    std::erase(text, '"');
    fields.push_back(
        fmt::format("{}{} {}", IsInferred(verdict, prefix + key) ? "~" : "", key, text));
  }
  return Printable(fmt::to_string(fmt::join(fields, ", ")));
}

}  // namespace

std::string ContractAsPython(const v1::Verdict& verdict) {
  return "CONTRACT = {\n" + EntriesOf(verdict, AsJson(verdict.contract()), "", 1) + "}\n";
}

std::vector<std::string> ContractInBrief(const v1::Verdict& verdict) {
  const Field contract = AsJson(verdict.contract());
  std::vector<std::string> lines;
  for (const auto& [section, entries] : contract.items()) {
    if (!entries.is_object()) continue;
    for (const auto& [name, fields] : entries.items()) {
      const std::string path = fmt::format("{}.{}", section, name);
      if (fields.empty()) continue;
      lines.push_back(fmt::format("{}{}: {}", IsInferred(verdict, path) ? "~" : "", Printable(path),
                                  InBrief(verdict, fields, path + ".")));
    }
  }
  if (std::string rest = InBrief(verdict, contract, ""); !rest.empty()) lines.push_back(rest);
  return lines;
}

}  // namespace assay
