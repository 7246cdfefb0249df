#include "cli/comparison/batch_list.h"

#include <absl/strings/str_join.h>
#include <spdlog/fmt/chrono.h>
#include <spdlog/fmt/fmt.h>

#include "base/text.h"
#include "cli/source/client.h"
#include "cli/terminal/tables.h"
#include "store/batches.h"

namespace assay::cli {

void ForEachBatch(const Location& location, const Labels& labels, const std::string& before,
                  const std::stop_token& stop, const std::function<bool(const v1::Batch&)>& take) {
  std::optional<Client> client;
  std::optional<store::Database> database;
  if (location.server.empty()) {
    database.emplace(location.database, store::Database::ReadOnly());
  } else {
    client.emplace(location.endpoint(), stop);
  }
  v1::ListBatchesRequest request;
  request.mutable_labels()->insert(labels.begin(), labels.end());
  request.set_before_batch_id(before);
  for (;;) {
    const v1::ListBatchesResponse page =
        client ? client->ListBatches(request) : ListBatches(*database, request);
    if (page.batches().empty()) return;
    for (const v1::Batch& batch : page.batches()) {
      if (!take(batch)) return;
      request.set_before_batch_id(batch.batch_id());
    }
  }
}

std::string DescribeLabels(const Labels& labels) {
  return absl::StrJoin(labels, " ", absl::PairFormatter("="));
}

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
