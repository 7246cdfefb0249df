#include "cli/terminal/progress_bar.h"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <utility>

#include "base/pause.h"
#include "cli/terminal/terminal.h"

namespace assay::cli {
namespace {

constexpr int kWidth = 30;
constexpr double kTickSeconds = 0.25;
constexpr const char* kClearLine = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar() : interactive_(IsInteractive(STDERR_FILENO)) {
  if (!interactive_) return;
  ticker_ = std::jthread([this](const std::stop_token& stop) {
    while (Pause(stop, kTickSeconds)) {
      const std::lock_guard lock(mutex_);
      Draw();
    }
  });
}

ProgressBar::~ProgressBar() {
  ticker_ = {};
  if (interactive_) std::fputs(kClearLine, stderr);
}

void ProgressBar::Update(int64_t finished, int64_t total) {
  const std::lock_guard lock(mutex_);
  finished_ = finished;
  total_ = total;
  const int64_t tenths = total > 0 ? 10 * finished / total : 0;
  if (!interactive_ && std::exchange(tenths_shown_, tenths) != tenths) Draw();
}

void ProgressBar::Draw() {
  if (total_ == 0) return;
  const auto elapsed =
      std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - started_)
          .count();
  const std::string line = fmt::format("{} {}/{} kernels, {}:{:02}", Bar(finished_, total_, kWidth),
                                       finished_, total_, elapsed / 60, elapsed % 60);
  std::fputs((interactive_ ? kClearLine + line : line + "\n").c_str(), stderr);
}

}  // namespace assay::cli
