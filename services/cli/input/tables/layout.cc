#include "cli/input/tables/table_rows.h"

#include <spdlog/fmt/fmt.h>

#include <span>

#include "base/errors.h"
#include "base/text.h"

namespace assay::cli {
namespace {

constexpr const char* kNameColumns = "--column reference=NAME --column candidate=NAME";

// Our own, then those of KernelGYM, Dr. Kernel, KernelBook, CUDA-L1 and Sakana.
const std::vector<Layout> kLayouts{
    {"reference", "candidate", "id", "entry_point", "", "", "", "task", "sample",
     "candidate_entry_point", true},
    {"reference_code", "kernel_code", "task_id", "entry_point"},
    {"original_python_code", "messages", "uuid", "entry_point", "best_round"},
    {"python_code", "triton_code", "uuid", "entry_point"},
    {"ref_code", "custom_code", "", "", "", "level_id", "task_id", "task_id"},
    {"PyTorch_Code_Functional", "CUDA_Code", "", "", "", "Level_ID", "Task_ID", "Op_Name",
     "Kernel_Name"},
};

Layout WithNamedColumns(Layout layout, const InputOptions& options) {
  // In the order of kColumnRoles.
  const std::array<std::string*, kColumnRoles.size()> columns{
      &layout.id,      &layout.reference, &layout.candidate,   &layout.task,
      &layout.sample,  &layout.round,     &layout.entry_point, &layout.candidate_entry_point,
      &layout.contract};
  for (size_t i = 0; i < columns.size(); ++i) {
    if (const auto named = options.columns.find(kColumnRoles[i]); named != options.columns.end())
      *columns[i] = named->second;
  }
  if (options.columns.contains("task")) layout.level.clear();
  if (options.columns.contains("sample") && !options.columns.contains("id")) layout.id.clear();
  layout.is_plain &= layout.reference == "reference" && layout.candidate == "candidate";
  return layout;
}

std::vector<Layout> FittingLayouts(const InputRow& row, const InputOptions& options) {
  const auto fits = [&](const Layout& layout) {
    return row.Has(layout.reference) && row.Has(layout.candidate);
  };
  const Layout plain = WithNamedColumns(kLayouts[0], options);
  if (fits(plain) && fits(kLayouts[0])) return {plain};
  std::vector<Layout> fitting;
  for (const Layout& published : std::span(kLayouts).subspan(1)) {
    const Layout layout = WithNamedColumns(published, options);
    const bool shares_a_column =
        layout.reference == published.reference || layout.candidate == published.candidate;
    if (shares_a_column && fits(layout)) fitting.push_back(layout);
  }
  if (fitting.size() != 1 && fits(plain)) return {plain};
  return fitting;
}

std::string ListColumns(const InputRow& row) {
  constexpr size_t kLongestName = 40;
  constexpr size_t kLongestList = 600;
  std::vector<std::string> names;
  if (!row.cells.is_object() || row.cells.empty()) return "there are no columns";
  for (const auto& cell : row.cells.items()) names.push_back(Clipped(cell.key(), kLongestName));
  return Clipped(fmt::format("the columns are {:?}", fmt::join(names, ", ")), kLongestList);
}

std::string WhyNoLayout(const InputRow& row, const InputOptions& options) {
  std::string cause = "no layout fits";
  for (const Layout& known : kLayouts) {
    const Layout layout = WithNamedColumns(known, options);
    if (!row.Has(layout.reference) && !row.Has(layout.candidate)) continue;
    cause = fmt::format("the field {:?} is missing",
                        row.Has(layout.reference) ? layout.candidate : layout.reference);
    break;
  }
  return fmt::format("{} ({}); name those with code by {}", cause, ListColumns(row), kNameColumns);
}

}  // namespace

bool HasKnownColumns(const InputRow& row, const InputOptions& options) {
  return !FittingLayouts(row, options).empty();
}

Layout ChooseLayout(const InputRow& row, const InputOptions& options) {
  for (const auto& [role, column] : options.columns) {
    if (!column.empty() && !row.Has(column)) {
      throw InputError(
          fmt::format("there is no column {:?} for the {} ({})", column, role, ListColumns(row)));
    }
  }
  const std::vector<Layout> fitting = FittingLayouts(row, options);
  if (fitting.empty()) throw InputError(WhyNoLayout(row, options));
  if (fitting.size() > 1) {
    throw InputError(fmt::format("the pair may be {:?} and {:?}, or {:?} and {:?}; choose by {}",
                                 fitting[0].reference, fitting[0].candidate, fitting[1].reference,
                                 fitting[1].candidate, kNameColumns));
  }
  Layout layout = fitting.front();
  if (!row.Has(layout.id)) layout.id.clear();
  if (layout.id.empty() && !row.Has(layout.sample)) layout.sample.clear();
  if (!row.Has(layout.level) || !row.Has(layout.problem)) layout.level.clear();
  return layout;
}

}  // namespace assay::cli
