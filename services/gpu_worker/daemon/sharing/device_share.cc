#include "gpu_worker/daemon/sharing/device_share.h"

#include <utility>

#include "gpu_worker/daemon/sharing/stopped.h"

namespace assay::worker {

bool DeviceShare::AwaitOpen(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  return changed_.wait(lock, stop, [this] { return claims_ == 0; });
}

bool DeviceShare::IsQuiet() const {
  const std::lock_guard lock(mutex_);
  return claims_ == 0 && inside_ <= 1;
}

DeviceShare::Turn::Turn(DeviceShare& share, const std::stop_token& stop) : share_(share) {
  std::unique_lock lock(share_.mutex_);
  if (!share_.changed_.wait(lock, stop, [this] { return share_.claims_ == 0; })) throw Stopped();
  Enter();
}

DeviceShare::Turn::~Turn() {
  const std::lock_guard lock(share_.mutex_);
  if (inside_) --share_.inside_;
  if (claims_all_) --share_.claims_;
  share_.changed_.notify_all();
}

void DeviceShare::Turn::Enter() {
  inside_ = true;
  met_others_ = share_.inside_++ > 0;
  entry_ = ++share_.entries_;
}

bool DeviceShare::Turn::HasBeenAlone() const {
  const std::lock_guard lock(share_.mutex_);
  return !met_others_ && entry_ == share_.entries_;
}

void DeviceShare::Turn::BecomeAlone(const std::stop_token& stop) {
  std::unique_lock lock(share_.mutex_);
  if (std::exchange(claims_all_, true)) return;
  ++share_.claims_;
  // It leaves first, or two that both want the device alone would wait for each other.
  inside_ = false;
  --share_.inside_;
  share_.changed_.notify_all();
  if (!share_.changed_.wait(lock, stop, [this] { return share_.inside_ == 0; })) throw Stopped();
  Enter();
}

}  // namespace assay::worker
