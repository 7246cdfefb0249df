// What `assay diff` says of two batches, worked out on a thread of its own and remembered.
#pragma once

#include <chrono>
#include <deque>
#include <future>
#include <stop_token>

#include "assay/v1/audit_service.pb.h"
#include "dashboard/views/json.h"
#include "store/database.h"

namespace assay::dashboard {

// Thread-safe.
class Comparisons {
 public:
  explicit Comparisons(std::filesystem::path database) : database_(std::move(database)) {}
  ~Comparisons() { stop_.request_stop(); }

  // Nothing if it is not ready by the deadline; the work then goes on, so ask again. Throws
  // InputError if a batch is unfinished.
  std::optional<Json> Between(const v1::Batch& before, const v1::Batch& after, bool rates,
                              std::chrono::steady_clock::time_point deadline);

 private:
  struct Entry {
    std::string key;
    std::shared_future<Json> result;
  };

  const std::filesystem::path database_;
  std::stop_source stop_;
  std::mutex mutex_;
  // Only the last can be unfinished, which bounds the memory.
  std::deque<Entry> entries_;
};

}  // namespace assay::dashboard
