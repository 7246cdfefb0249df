// Lets a few jobs start their sandboxes at once, in the order in which they came.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <stop_token>

namespace assay::worker {

// Thread-safe. It must outlive its tickets.
class StartLine {
 public:
  // Holds a place for as long as it lives.
  using Ticket = std::shared_ptr<void>;

  explicit StartLine(int places) : free_(places) {}

  // Throws Stopped on request.
  Ticket Enter(const std::stop_token& stop);

  [[nodiscard]] size_t waiting() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  int free_;
  uint64_t arrivals_ = 0;
  std::deque<uint64_t> line_;
};

}  // namespace assay::worker
