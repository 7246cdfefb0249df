// Progress on standard error: a live bar on a terminal, and a line for each tenth elsewhere.
#pragma once

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <mutex>
#include <thread>
#include <utility>

#include "base/pause.h"
#include "cli/terminal/terminal.h"

namespace assay::cli {

inline constexpr int kProgressWidth = 30;
inline constexpr double kTickSeconds = 0.25;
inline constexpr const char* kClearLine = "\r\x1b[K";

class ProgressBar {
 public:
  ProgressBar() : interactive_(IsInteractive(STDERR_FILENO)) {
    if (!interactive_) return;
    ticker_ = std::jthread([this](const std::stop_token& stop) {
      while (Pause(stop, kTickSeconds)) {
        const std::lock_guard lock(mutex_);
        Draw();
      }
    });
  }

  // Clears the bar.
  ~ProgressBar() {
    ticker_ = {};
    if (interactive_) std::fputs(kClearLine, stderr);
  }

  void Update(int64_t finished, int64_t total) {
    const std::lock_guard lock(mutex_);
    finished_ = finished;
    total_ = total;
    const int64_t tenths = total > 0 ? 10 * finished / total : 0;
    if (!interactive_ && std::exchange(tenths_shown_, tenths) != tenths) Draw();
  }

 private:
  void Draw() {
    if (total_ == 0) return;
    const auto elapsed = std::chrono::duration_cast<std::chrono::seconds>(
                             std::chrono::steady_clock::now() - started_)
                             .count();
    const std::string line =
        fmt::format("{} {}/{} kernels, {}:{:02}", Bar(finished_, total_, kProgressWidth), finished_,
                    total_, elapsed / 60, elapsed % 60);
    std::fputs((interactive_ ? kClearLine + line : line + "\n").c_str(), stderr);
  }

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
