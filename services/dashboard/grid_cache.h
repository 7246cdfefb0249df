// The grids of the batches that were looked at last.
#pragma once

#include <chrono>
#include <list>

#include "dashboard/views/grid.h"
#include "store/batches.h"

namespace assay::dashboard {

using Deadline = std::chrono::steady_clock::time_point;

inline constexpr int64_t kRowsKept = 300'000;
// However large they are, or two viewers could undo each other's reading for ever.
inline constexpr size_t kLeastGridsKept = 3;
inline constexpr size_t kMostGridsKept = 64;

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
             const std::function<void(const Grid&)>& look) {
    const std::shared_ptr<Entry> entry = EntryFor(batch);
    const std::lock_guard lock(entry->mutex);
    while (entry->grid.size() < RowsFor(batch) && std::chrono::steady_clock::now() < deadline) {
      const auto page = store::ReadResults(database_, batch.batch_id(), entry->cursor);
      if (!page || page->results.empty()) break;
      for (const v1::StreamResultsResponse& result : page->results) {
        if (entry->grid.size() == most_rows_) break;
        entry->grid.Add(result.position(), result.verdict());
        entry->cursor = result.cursor();
      }
    }
    look(entry->grid);
  }

 private:
  struct Entry {
    std::string batch_id;
    int64_t total = 0;
    std::mutex mutex;
    int64_t cursor = 0;
    Grid grid;
  };

  std::shared_ptr<Entry> EntryFor(const v1::Batch& batch) {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(entries_.begin(), entries_.end(), [&](const auto& entry) {
      return entry->batch_id == batch.batch_id();
    });
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
      return entries_.front();
    }
    Entry& added = *entries_.emplace_front(std::make_shared<Entry>());
    added.batch_id = batch.batch_id();
    added.total = std::min(batch.total(), most_rows_);
    int64_t rows = 0;
    for (const auto& entry : entries_) rows += entry->total;
    while (entries_.size() > (rows > kRowsKept ? kLeastGridsKept : kMostGridsKept)) {
      rows -= entries_.back()->total;
      entries_.pop_back();
    }
    return entries_.front();
  }

  store::Database& database_;
  const int64_t most_rows_;
  std::mutex mutex_;
  // The last one used is first.
  std::list<std::shared_ptr<Entry>> entries_;
};

}  // namespace assay::dashboard
