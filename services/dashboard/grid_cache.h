// The grids of the batches that were looked at last.
#pragma once

#include <chrono>
#include <list>

#include "dashboard/views/grid.h"
#include "store/batches.h"

namespace assay::dashboard {

using Deadline = std::chrono::steady_clock::time_point;

// Thread-safe.
class GridCache {
 public:
  GridCache(store::Database& database, int64_t most_rows)
      : database_(database), most_rows_(most_rows) {}

  // How many of the batch's verdicts its grid takes. They are the first to have come.
  [[nodiscard]] int64_t RowsFor(const v1::Batch& batch) const {
    return std::min(batch.finished(), most_rows_);
  }

  // Reads the batch's new verdicts until the deadline, and shows `look` the grid so far.
  void Visit(const v1::Batch& batch, Deadline deadline,
             const std::function<void(const Grid&)>& look);

 private:
  struct Entry {
    std::string batch_id;
    int64_t total = 0;
    std::mutex mutex;
    int64_t cursor = 0;
    Grid grid;
  };

  std::shared_ptr<Entry> EntryFor(const v1::Batch& batch);

  store::Database& database_;
  const int64_t most_rows_;
  std::mutex mutex_;
  // The last one used is first.
  std::list<std::shared_ptr<Entry>> entries_;
};

}  // namespace assay::dashboard
