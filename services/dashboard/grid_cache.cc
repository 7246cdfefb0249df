#include "dashboard/grid_cache.h"

namespace assay::dashboard {
namespace {

constexpr int64_t kRowsKept = 300'000;
// However large they are, or two viewers could undo each other's reading for ever.
constexpr size_t kLeastGridsKept = 3;
constexpr size_t kMostGridsKept = 64;

}  // namespace

std::shared_ptr<GridCache::Entry> GridCache::EntryFor(const v1::Batch& batch) {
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

void GridCache::Visit(const v1::Batch& batch, Deadline deadline,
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

}  // namespace assay::dashboard
