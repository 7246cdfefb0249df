// Admits jobs to a device by the memory that each is expected to need.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <stop_token>
#include <vector>

#include "gpu_worker/daemon/sharing/pauses.h"
#include "gpu_worker/daemon/sharing/task_notes.h"

namespace assay::worker {

// Thread-safe.
class DeviceShare {
 public:
  static constexpr int64_t kAll = std::numeric_limits<int64_t>::max();

  struct Terms {
    int64_t bytes = 0;
    // What each job claims besides its tensors.
    int64_t bytes_a_job = 0;
    // Jobs that fit may pass one that does not for so long, and for as long as those that were
    // inside when it came would keep it out anyway. The largest go first, so that the device is
    // emptied once for all that need the whole of it.
    std::chrono::milliseconds patience = std::chrono::seconds(10);
  };

  // One job's use of the device. Whatever waits throws Stopped on request.
  class Turn {
   public:
    // Waits until tensors of so many bytes fit. If they never would, it gets the device alone.
    Turn(DeviceShare& share, const std::stop_token& stop, int64_t bytes = 0);
    // For a moment's work on which others wait. It passes every job in the line.
    struct First {};
    Turn(DeviceShare& share, const std::stop_token& stop, First /*unused*/);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    // Whether no other job has used the device during this turn.
    [[nodiscard]] bool HasBeenAlone() const;
    // Whether none can.
    [[nodiscard]] bool HasAll() const { return claim_ == share_.terms_.bytes; }

    // The most that it has asked for, whether or not that fitted.
    [[nodiscard]] int64_t wanted() const { return wanted_; }
    [[nodiscard]] bool LacksRoom() const { return claim_ < share_.ClaimFor(wanted_); }

    // Returns false, at once, if the others leave too little. Up to `overdraft`, which is at most
    // half of the device, it always succeeds: estimates are high, and a restart costs time.
    bool Grow(int64_t bytes, int64_t overdraft = 0);
    // As Grow, while all jobs together claim at most an eighth too much.
    bool Borrow(int64_t bytes);
    // The part of the device that is counted as this job's.
    [[nodiscard]] double share() const {
      return static_cast<double>(claim_) / static_cast<double>(share_.terms_.bytes);
    }
    // Leaves, and begins anew. A job that waited with what it holds could wait for ever.
    void Restart(int64_t bytes, const std::stop_token& stop);

   private:
    friend DeviceShare;

    void Enter(std::unique_lock<std::mutex>& lock, int64_t claim, bool is_first,
               const std::stop_token& stop);
    void Leave();

    DeviceShare& share_;
    int64_t wanted_ = 0;
    int64_t claim_ = 0;
    bool met_others_ = false;
    uint64_t entry_ = 0;
  };

  explicit DeviceShare(const Terms& terms) : terms_(terms) {}

  // Waits until a small job would not have to. Returns false if a stop was asked for instead.
  bool AwaitOpen(const std::stop_token& stop);

  // Whether a job of that size could start at once.
  [[nodiscard]] bool HasRoomFor(int64_t bytes) const;

  // Whether at most one job uses the device, and none has or wants much of it.
  [[nodiscard]] bool IsQuiet() const;

  [[nodiscard]] int64_t bytes() const { return terms_.bytes; }
  Pauses& pauses() { return pauses_; }
  TaskNotes& notes() { return notes_; }
  // How many jobs have waited a while for the device, with work that no pause can stop.
  std::atomic<int>& long_calls() { return long_calls_; }

 private:
  struct Waiter {
    int64_t claim;
    wire::Deadline overdue_at;
    // The last entry before it came.
    uint64_t entry;
    bool is_first;
  };
  using Line = std::list<Waiter>;

  [[nodiscard]] int64_t ClaimFor(int64_t bytes) const;
  [[nodiscard]] bool Fits(int64_t more) const { return claimed_ + more <= terms_.bytes; }
  [[nodiscard]] bool IsOverdue(const Waiter& waiter) const;
  [[nodiscard]] bool MayEnter(int64_t claim, Line::const_iterator place) const;

  const Terms terms_;
  Pauses pauses_;
  TaskNotes notes_;
  std::atomic<int> long_calls_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<const Turn*> inside_;
  int64_t claimed_ = 0;
  uint64_t entries_ = 0;
  Line waiters_;
};

}  // namespace assay::worker
