#include "gpu_worker/daemon/sharing/device_share.h"

#include <utility>

#include "gpu_worker/daemon/sharing/stopped.h"

namespace assay::worker {

int64_t DeviceShare::ClaimFor(int64_t bytes) const {
  return terms_.bytes_a_job + std::clamp<int64_t>(bytes, 0, terms_.bytes - terms_.bytes_a_job);
}

bool DeviceShare::IsOverdue(const Waiter& waiter) const {
  int64_t in_its_way = 0;
  for (const Turn* turn : inside_) in_its_way += turn->entry_ <= waiter.entry ? turn->claim_ : 0;
  return in_its_way + waiter.claim <= terms_.bytes && wire::Clock::now() >= waiter.overdue_at;
}

bool DeviceShare::MayEnter(int64_t claim, Line::const_iterator place) const {
  return Fits(claim) && std::none_of(waiters_.begin(), place, [&](const Waiter& earlier) {
           return Fits(earlier.claim) || IsOverdue(earlier);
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
  return waiters_.empty() && inside_.size() <= 1 &&
         claimed_ <= std::max(terms_.bytes / 2, ClaimFor(0));
}

DeviceShare::Turn::Turn(DeviceShare& share, const std::stop_token& stop, int64_t bytes)
    : share_(share) {
  Restart(bytes, stop);
}

DeviceShare::Turn::Turn(DeviceShare& share, const std::stop_token& stop, First /*unused*/)
    : share_(share) {
  std::unique_lock lock(share_.mutex_);
  Enter(lock, share_.ClaimFor(0), /*is_first=*/true, stop);
}

DeviceShare::Turn::~Turn() {
  const std::lock_guard lock(share_.mutex_);
  Leave();
}

void DeviceShare::Turn::Leave() {
  std::erase(share_.inside_, this);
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

bool DeviceShare::Turn::Borrow(int64_t bytes) {
  constexpr int64_t kExcessDivisor = 8;
  const std::lock_guard lock(share_.mutex_);
  const int64_t more = std::max<int64_t>(0, share_.ClaimFor(bytes) - claim_);
  if (!share_.Fits(more - share_.terms_.bytes / kExcessDivisor)) return false;
  wanted_ = std::max(wanted_, bytes);
  claim_ += more;
  share_.claimed_ += more;
  share_.changed_.notify_all();
  return true;
}

void DeviceShare::Turn::Restart(int64_t bytes, const std::stop_token& stop) {
  std::unique_lock lock(share_.mutex_);
  wanted_ = bytes;
  const int64_t claim = share_.ClaimFor(bytes);
  const bool keeps_all = HasAll() && claim == claim_;
  Leave();
  Enter(lock, claim, /*is_first=*/keeps_all, stop);
}

void DeviceShare::Turn::Enter(std::unique_lock<std::mutex>& lock, int64_t claim, bool is_first,
                              const std::stop_token& stop) {
  Line& line = share_.waiters_;
  const auto is_passed = [&](const Waiter& other) {
    return is_first || (!other.is_first && other.claim < claim);
  };
  const auto place =
      line.insert(std::ranges::find_if(line, is_passed),
                  {claim, wire::Clock::now() + share_.terms_.patience, share_.entries_, is_first});
  const bool admitted =
      share_.changed_.wait(lock, stop, [&] { return share_.MayEnter(claim, place); });
  line.erase(place);
  share_.changed_.notify_all();
  if (!admitted) throw Stopped();
  share_.inside_.push_back(this);
  share_.claimed_ += claim_ = claim;
  met_others_ = share_.inside_.size() > 1;
  entry_ = ++share_.entries_;
}

}  // namespace assay::worker
