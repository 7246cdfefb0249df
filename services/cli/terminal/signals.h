// Turns SIGINT, SIGTERM and SIGHUP into stop requests, so that a command can clean up.
#pragma once

#include <atomic>
#include <stop_token>
#include <thread>

namespace assay::cli {

// Construct it before any other thread starts.
class Signals {
 public:
  Signals();
  ~Signals();

  // Stops at the first signal.
  [[nodiscard]] std::stop_token any() const { return any_.get_token(); }
  // Stops at any signal but a first SIGTERM, which asks only for a drain.
  [[nodiscard]] std::stop_token urgent() const { return urgent_.get_token(); }
  // The last one that came, or 0.
  [[nodiscard]] int received() const { return received_; }

 private:
  std::stop_source any_;
  std::stop_source urgent_;
  std::atomic<int> received_ = 0;
  std::jthread listener_;
};

}  // namespace assay::cli
