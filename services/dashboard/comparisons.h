// What `assay diff` says of two batches, worked out on a thread of its own and remembered.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <thread>

#include "assay/v1/audit_service.pb.h"
#include "dashboard/views/json.h"
#include "store/database.h"

namespace assay::dashboard {

// Thread-safe.
class Comparisons {
 public:
  explicit Comparisons(store::Database& database);

  // Nothing if it is not ready by the deadline; the work then goes on, so ask again. Throws
  // InputError if a batch is unfinished or too large.
  std::optional<Json> Between(const v1::Batch& before, const v1::Batch& after, bool rates,
                              std::chrono::steady_clock::time_point deadline);

 private:
  struct Entry {
    std::string key;
    std::optional<Json> result;
    std::exception_ptr failure;
  };

  store::Database& database_;
  std::mutex mutex_;
  std::condition_variable finished_;
  // One at a time, which bounds the memory.
  bool busy_ = false;
  std::deque<Entry> done_;
  std::jthread worker_;
};

}  // namespace assay::dashboard
