// Progress on standard error: a live bar on a terminal, and a line for each tenth elsewhere.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <thread>

namespace assay::cli {

class ProgressBar {
 public:
  ProgressBar();
  // Clears the bar.
  ~ProgressBar();

  void Update(int64_t finished, int64_t total);

 private:
  void Draw();

  const bool interactive_;
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  int64_t finished_ = 0;
  int64_t total_ = 0;
  int64_t tenths_shown_ = -1;
  // Keeps the clock moving between verdicts.
  std::jthread ticker_;
};

}  // namespace assay::cli
