#include "cli/comparison/comparison_tables.h"

#include <spdlog/fmt/chrono.h>
#include <spdlog/fmt/fmt.h>

#include "base/text.h"
#include "cli/terminal/tables.h"

namespace assay::cli {

std::string DescribeBatches(const std::vector<v1::Batch>& batches) {
  if (batches.empty()) return "No batches\n";
  Table table{.rows = {{"Batch", "Submitted (UTC)", "User", "Kernels", "Labels"}},
              .word_columns = 5};
  for (const v1::Batch& batch : batches) {
    std::string kernels = std::to_string(batch.total());
    if (batch.cancelled()) {
      kernels += ", cancelled";
    } else if (batch.finished() < batch.total()) {
      kernels += fmt::format(", {} done", batch.finished());
    }
    const auto& labels = batch.settings().labels();
    table.rows.push_back(
        {Printable(batch.batch_id()),
         fmt::format("{:%F %R}", fmt::gmtime(static_cast<time_t>(batch.created_at()))),
         Printable(batch.user()), kernels,
         Printable(DescribeLabels({labels.begin(), labels.end()}))});
  }
  return InColumns(table);
}

}  // namespace assay::cli
