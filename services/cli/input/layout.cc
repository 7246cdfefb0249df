#include "cli/input/layout.h"

#include <spdlog/fmt/fmt.h>

#include "common/errors.h"
#include "common/text.h"

namespace assay::cli {
namespace {

constexpr const char* kNameColumns = "--column reference=NAME --column candidate=NAME";

Layout PlainLayout() {
  return {.reference = "reference",
          .candidate = "candidate",
          .id = "id",
          .task = "task",
          .sample = "sample",
          .entry_point = "entry_point",
          .candidate_entry_point = "candidate_entry_point",
          .is_plain = true};
}

std::vector<Layout> PublishedLayouts() {
  return {
      // KernelGYM
      {.reference = "reference_code",
       .candidate = "kernel_code",
       .id = "task_id",
       .entry_point = "entry_point"},
      // Dr. Kernel
      {.reference = "original_python_code",
       .candidate = "messages",
       .id = "uuid",
       .round = "best_round",
       .entry_point = "entry_point"},
      // KernelBook
      {.reference = "python_code",
       .candidate = "triton_code",
       .id = "uuid",
       .entry_point = "entry_point"},
      // CUDA-L1
      {.reference = "ref_code",
       .candidate = "custom_code",
       .task = "task_id",
       .level = "level_id",
       .problem = "task_id"},
      // Sakana
      {.reference = "PyTorch_Code_Functional",
       .candidate = "CUDA_Code",
       .task = "Op_Name",
       .sample = "Kernel_Name",
       .level = "Level_ID",
       .problem = "Task_ID"},
  };
}

Layout WithNamedColumns(Layout layout, const InputOptions& options) {
  // In the order of kColumnRoles.
  const std::array<std::string*, kColumnRoles.size()> columns{
      &layout.id,     &layout.reference, &layout.candidate,   &layout.task,
      &layout.sample, &layout.round,     &layout.entry_point, &layout.candidate_entry_point};
  for (size_t i = 0; i < columns.size(); ++i) {
    if (const auto named = options.columns.find(kColumnRoles[i]); named != options.columns.end())
      *columns[i] = named->second;
  }
  if (options.columns.contains("task")) layout.level.clear();
  if (options.columns.contains("sample") && !options.columns.contains("id")) layout.id.clear();
  layout.is_plain &= layout.reference == "reference" && layout.candidate == "candidate";
  return layout;
}

// Never throws, unlike InputRow::Has: a repeated name is refused later, where its place is known.
bool MentionsColumn(const InputRow& row, const std::string& column) {
  try {
    return row.Has(column);
  } catch (const InputError&) {
    return true;
  }
}

std::vector<Layout> FittingLayouts(const InputRow& row, const InputOptions& options) {
  const auto fits = [&](const Layout& layout) {
    return MentionsColumn(row, layout.reference) && MentionsColumn(row, layout.candidate);
  };
  const Layout plain = WithNamedColumns(PlainLayout(), options);
  if (fits(plain) && fits(PlainLayout())) return {plain};
  std::vector<Layout> fitting;
  for (const Layout& published : PublishedLayouts()) {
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
  names.reserve(row.cells.size());
  for (const auto& cell : row.cells) names.push_back(Clipped(cell.first, kLongestName));
  if (names.empty()) return "there are no columns";
  return Clipped(fmt::format("the columns are {:?}", fmt::join(names, ", ")), kLongestList);
}

std::string WhyNoLayout(const InputRow& row, const InputOptions& options) {
  std::vector<Layout> layouts = PublishedLayouts();
  layouts.insert(layouts.begin(), PlainLayout());
  std::string cause = "no layout fits";
  for (const Layout& known : layouts) {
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
