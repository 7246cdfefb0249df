#include "gpu_worker/daemon/sharing/device_share.h"

#include <utility>

#include "gpu_worker/daemon/sharing/stopped.h"

namespace assay::worker {

int64_t DeviceShare::ClaimFor(int64_t bytes) const {
  return terms_.bytes_a_job + std::clamp<int64_t>(bytes, 0, terms_.bytes - terms_.bytes_a_job);
}

bool DeviceShare::MayEnter(int64_t claim, Line::const_iterator place) const {
  return Fits(claim) && std::none_of(waiters_.begin(), place, [&](const Waiter& earlier) {
           return Fits(earlier.claim) || wire::Clock::now() >= earlier.overdue_at;
         });
}

bool DeviceShare::AwaitOpen(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  return changed_.wait(lock, stop, [this] { return MayEnter(ClaimFor(0), waiters_.end()); });
}

bool DeviceShare::HasRoomFor(int64_t bytes) const {
  const std::lock_guard lock(mutex_);
  return MayEnter(ClaimFor(bytes), waiters_.end());
}

bool DeviceShare::IsQuiet() const {
  const std::lock_guard lock(mutex_);
  return waiters_.empty() && inside_ <= 1 && claimed_ <= std::max(terms_.bytes / 2, ClaimFor(0));
}

DeviceShare::Turn::Turn(DeviceShare& share, const std::stop_token& stop, int64_t bytes)
    : share_(share) {
  Restart(bytes, stop);
}

DeviceShare::Turn::~Turn() {
  const std::lock_guard lock(share_.mutex_);
  Leave();
}

void DeviceShare::Turn::Leave() {
  if (claim_ > 0) --share_.inside_;
  share_.claimed_ -= std::exchange(claim_, 0);
  share_.changed_.notify_all();
}

bool DeviceShare::Turn::HasBeenAlone() const {
  const std::lock_guard lock(share_.mutex_);
  return !met_others_ && entry_ == share_.entries_;
}

bool DeviceShare::Turn::Grow(int64_t bytes, int64_t overdraft) {
  const std::lock_guard lock(share_.mutex_);
  wanted_ = std::max(wanted_, bytes);
  const int64_t more = share_.ClaimFor(wanted_) - claim_;
  if (more > 0 && wanted_ > overdraft && !share_.Fits(more)) return false;
  claim_ += more;
  share_.claimed_ += more;
  share_.changed_.notify_all();  // A waiter that no longer fits may have held up a smaller one.
  return true;
}

void DeviceShare::Turn::Restart(int64_t bytes, const std::stop_token& stop) {
  std::unique_lock lock(share_.mutex_);
  const int64_t claim = share_.ClaimFor(bytes);
  wanted_ = bytes;
  if (!HasAll() || claim < claim_) {
    Leave();
    const auto place = share_.waiters_.insert(share_.waiters_.end(),
                                              {claim, wire::Clock::now() + share_.terms_.patience});
    const bool admitted =
        share_.changed_.wait(lock, stop, [&] { return share_.MayEnter(claim, place); });
    share_.waiters_.erase(place);
    share_.changed_.notify_all();
    if (!admitted) throw Stopped();
    ++share_.inside_;
    share_.claimed_ += claim_ = claim;
  }
  met_others_ = share_.inside_ > 1;
  entry_ = ++share_.entries_;
}

}  // namespace assay::worker
