// The ways in which one JSON object holds a whole table.
#include <spdlog/fmt/fmt.h>

#include <map>

#include "base/errors.h"
#include "cli/input/tables/table_rows.h"

namespace assay::cli {
namespace {

bool IsNumber(const std::string& key) {
  return key.find_first_not_of("0123456789") == std::string::npos;
}

// pandas' orient "columns", {COLUMN: {LABEL: cell}}, as its orient "index", {LABEL: {COLUMN:
// cell}}.
Json Transposed(const Json& columns) {
  std::vector<std::string> labels;
  std::map<std::string, Json::object_t> rows;
  for (const auto& column : columns.items()) {
    if (!column.value().is_object()) return Json::object();
    for (const auto& cell : column.value().items()) {
      if (!rows.contains(cell.key())) labels.push_back(cell.key());
      rows[cell.key()].emplace_back(column.key(), cell.value());
    }
  }
  Json::array_t ordered;
  for (const std::string& label : labels) ordered.emplace_back(std::move(rows[label]));
  return NamedCells(labels, std::move(ordered));
}

// Likewise its orient "split", {"columns": [COLUMN], "index": [LABEL], "data": [[cell]]}.
Json Joined(const Json& split) try {
  const auto columns = split.at("columns").get<std::vector<std::string>>();
  std::vector<std::string> labels;
  Json::array_t rows;
  for (const Json& values : split.at("data")) {
    const Json label = split.contains("index") ? split["index"].at(rows.size()) : Json();
    labels.push_back(label.is_string() ? label.get<std::string>() : std::to_string(rows.size()));
    rows.push_back(NamedCells(columns, values.get<Json::array_t>()));
  }
  return NamedCells(labels, std::move(rows));
} catch (const Json::exception&) {
  return Json::object();
}

// Of the orient "index". Unless they only number the rows, the labels are their ids.
InnerRows LabelledRows(const Json& table, const RowSink& sink) {
  if (!std::all_of(table.begin(), table.end(), std::mem_fn(&Json::is_object)) ||
      std::none_of(table.begin(), table.end(), sink.is_known))
    return {};
  InnerRows rows;
  for (const auto& item : table.items()) {
    Json& row = rows.emplace_back(fmt::format("row {:?}", item.key()), item.value()).second;
    if (!IsNumber(item.key()) && !InputRow{row}.Has("id")) row["id"] = item.key();
  }
  return rows;
}

bool HoldsRow(const Json& value, const RowSink& sink) {
  const auto holds = [&](const Json& inner) { return HoldsRow(inner, sink); };
  return sink.is_known(value) ||
         (value.is_structured() && std::any_of(value.begin(), value.end(), holds));
}

bool HasLines(const Json& value) { return value.dump().find("\\n") != std::string::npos; }

// What lies beside the pairs may be a split with other columns, or only say something about them.
void RequireNoPairsIn(const Json& other, const std::string& place, const RowSink& sink) {
  if (!other.is_structured()) return;
  const bool has_records = other.is_array() && std::any_of(other.begin(), other.end(),
                                                           std::mem_fn(&Json::is_structured));
  // A lone object may name a run's reference and candidate without holding their code.
  const bool may_be_rows = has_records || HasLines(other);
  if ((may_be_rows && HoldsRow(other, sink)) || (has_records && HasLines(other)))
    throw InputError(place + ": its rows are unlike the others; give it a file of its own");
  if (may_be_rows || HoldsRow(other, sink)) sink.pass_over(place);
}

// {"train": [row], "test": [row]}, in the order of the keys. In CUDA-L1 those are levels.
InnerRows ListedRows(const InputRow& outer, const RowSink& sink) {
  std::multimap<std::string, const Json*> lists;
  std::multimap<std::string, const Json*> others;
  for (const auto& [key, value] : outer.cells.get_ref<const Json::object_t&>()) {
    const bool has_pairs =
        value.is_array() && std::any_of(value.begin(), value.end(), sink.is_known);
    (has_pairs ? lists : others).emplace(key, &value);
  }
  InnerRows rows;
  for (const auto& [key, list] : lists) {
    for (size_t i = 0; i < list->size(); ++i) {
      Json& row = rows.emplace_back(fmt::format("{:?}[{}]", key, i), list->at(i)).second;
      if (IsNumber(key) && row.is_object() && !InputRow{row}.Has("level_id")) row["level_id"] = key;
    }
  }
  if (rows.empty()) return {};
  for (const auto& [key, other] : others)
    RequireNoPairsIn(*other, fmt::format("{} ({:?})", outer.place, key), sink);
  return rows;
}

}  // namespace

InnerRows RowsInside(const InputRow& outer, const RowSink& sink) {
  InnerRows rows = LabelledRows(Transposed(outer.cells), sink);
  if (!rows.empty() || sink.is_known(outer.cells)) return rows;
  rows = LabelledRows(outer.cells, sink);
  if (rows.empty()) rows = ListedRows(outer, sink);
  return rows.empty() ? LabelledRows(Joined(outer.cells), sink) : std::move(rows);
}

}  // namespace assay::cli
