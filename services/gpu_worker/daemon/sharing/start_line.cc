#include "gpu_worker/daemon/sharing/start_line.h"

#include "gpu_worker/daemon/sharing/stopped.h"

namespace assay::worker {

StartLine::Ticket StartLine::Enter(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const uint64_t number = line_.emplace_back(arrivals_++);
  const bool admitted =
      changed_.wait(lock, stop, [&] { return free_ > 0 && line_.front() == number; });
  std::erase(line_, number);
  changed_.notify_all();
  if (!admitted) throw Stopped();
  --free_;
  lock.unlock();
  return {nullptr, [this](void* /*nothing*/) {
            const std::lock_guard relock(mutex_);
            ++free_;
            changed_.notify_all();
          }};
}

size_t StartLine::waiting() const {
  const std::lock_guard lock(mutex_);
  return line_.size();
}

}  // namespace assay::worker
