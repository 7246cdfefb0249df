// The searches that were made last, so that another page or new verdicts cost little.
#pragma once

#include <chrono>
#include <list>

#include "store/batches.h"
#include "store/search.h"

namespace assay::dashboard {

using Deadline = std::chrono::steady_clock::time_point;

// A match takes 16 bytes, so this is at least four of the largest batch.
inline constexpr int64_t kMatchesKept = 4'000'000;
inline constexpr size_t kMostSearchesKept = 64;

// Thread-safe.
class Searches {
 public:
  explicit Searches(store::Database& database) : database_(database) {}

  // Goes through the batch's new verdicts until the deadline, and shows `look` the search so far.
  void Visit(const v1::Batch& batch, const store::Filter& filter, Deadline deadline,
             const std::function<void(store::Search&)>& look) {
    const std::lock_guard lock(mutex_);
    store::Search& search = SearchFor(batch, filter);
    while (search.GoOn(database_) && std::chrono::steady_clock::now() < deadline) {
    }
    look(search);
  }

 private:
  store::Search& SearchFor(const v1::Batch& batch, const store::Filter& filter) {
    const auto found = std::ranges::find_if(searches_, [&](const auto& entry) {
      return entry.first == batch.batch_id() && entry.second.filter() == filter;
    });
    if (found == searches_.end()) {
      searches_.emplace_front(batch.batch_id(),
                              store::Search(RowOf(database_, batch.batch_id()), filter));
    } else {
      searches_.splice(searches_.begin(), searches_, found);
    }
    int64_t matches = 0;
    for (const auto& entry : searches_) matches += entry.second.matches();
    for (; searches_.size() > kMostSearchesKept || matches > kMatchesKept; searches_.pop_back())
      matches -= searches_.back().second.matches();
    return searches_.front().second;
  }

  store::Database& database_;
  std::mutex mutex_;
  // With their batches' ids. The last one used is first.
  std::list<std::pair<std::string, store::Search>> searches_;
};

}  // namespace assay::dashboard
