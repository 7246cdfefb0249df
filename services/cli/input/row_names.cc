#include "cli/input/row_names.h"

#include <spdlog/fmt/fmt.h>

#include "cli/input/source_file.h"
#include "cli/kernelbench_names.h"
#include "common/bounds.h"
#include "common/errors.h"

namespace assay::cli {
namespace {

// Without the ".0" that pandas adds in CSV to a column of integers that has a gap.
std::string PartOfId(const InputRow& row, const std::string& column) {
  std::string name = row.NameAt(column);
  if (name.empty()) throw InputError(fmt::format("the field {:?} is empty", column));
  if (name.ends_with(".0") && name.find_first_not_of("0123456789") == name.size() - 2)
    name.resize(name.size() - 2);
  return name;
}

std::string OptionalName(const InputRow& row, const std::string& column) {
  return !row.Has(column) || IsNothing(row.At(column)) ? "" : row.NameAt(column);
}

// A plain file may use this name for anything, so what is not a name is passed over.
std::string PlainName(const InputRow& row, const std::string& column) {
  try {
    const std::string name = OptionalName(row, column);
    return name.size() <= kMaxIdBytes && name.find('\n') == std::string::npos ? name : "";
  } catch (const InputError&) {
    return "";
  }
}

std::string MadeId(const InputRow& row, const Layout& layout, BatchBuilder& batch,
                   const v1::Pair& pair) {
  std::string task = pair.task().empty() ? pair.entry_point() : pair.task();
  if (!layout.sample.empty()) {
    if (!layout.level.empty() && row.Has(layout.task)) task = PartOfId(row, layout.task);
    std::string id = (task.empty() ? "" : task + "/") + PartOfId(row, layout.sample);
    const bool may_repeat = !layout.problem.empty() && !batch.options().columns.contains("sample");
    const int64_t repeats = may_repeat ? batch.Count(id) : 0;
    return repeats == 0 ? id : fmt::format("{}/{}", id, repeats);
  }
  const int64_t sample = batch.Count(task);
  if (!layout.level.empty()) return KernelBenchSampleName(task, std::to_string(sample));
  if (!task.empty()) return fmt::format("{}/{}", task, sample);
  if (sample == 0) batch.Note(row.place + ": rows are numbered, for want of --column id=NAME");
  return fmt::format("row/{}", sample);
}

}  // namespace

void NamePair(const InputRow& row, const Layout& layout, BatchBuilder& batch, v1::Pair& pair) {
  const auto is_guessed = [&](const char* role) {
    return layout.is_plain && !batch.options().columns.contains(role);
  };
  const auto entry_point = [&](const char* role, const std::string& column, const std::string& code,
                               const auto& defines) {
    if (!is_guessed(role)) return OptionalName(row, column);
    std::string name = PlainName(row, column);
    return name.size() <= kMaxNameBytes && defines(code, name) ? name : "";
  };
  pair.set_entry_point(
      entry_point("entry_point", layout.entry_point, pair.reference(), DefinesClass));
  pair.set_candidate_entry_point(entry_point("candidate_entry_point", layout.candidate_entry_point,
                                             pair.candidate(), Defines));
  if (layout.level.empty()) {
    pair.set_task(is_guessed("task") ? PlainName(row, layout.task)
                                     : OptionalName(row, layout.task));
  } else {
    pair.set_task(KernelBenchTaskName(PartOfId(row, layout.level), PartOfId(row, layout.problem)));
  }
  pair.set_id(layout.id.empty() ? MadeId(row, layout, batch, pair) : row.NameAt(layout.id));
}

}  // namespace assay::cli
