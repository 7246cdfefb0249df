// Lets jobs share a device, and gives it to one of them alone when that one asks.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>

namespace assay::worker {

// Thread-safe.
class DeviceShare {
 public:
  // One job's use of the device. Whatever waits throws Stopped on request.
  class Turn {
   public:
    // Waits while any job has the device alone, or wants it so.
    Turn(DeviceShare& share, const std::stop_token& stop);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    // Whether no other job has used the device during this turn.
    [[nodiscard]] bool HasBeenAlone() const;

    // Starts the turn anew once the others have left, and keeps them out. Once they are out,
    // it does nothing.
    void BecomeAlone(const std::stop_token& stop);

   private:
    void Enter();

    DeviceShare& share_;
    bool inside_ = false;
    bool claims_all_ = false;
    bool met_others_ = false;
    uint64_t entry_ = 0;
  };

  // Waits until a new turn would not have to. Returns false if a stop was asked for instead.
  bool AwaitOpen(const std::stop_token& stop);

  // Whether at most one job uses the device, and none wants it alone.
  [[nodiscard]] bool IsQuiet() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  int inside_ = 0;
  // Turns that have the device alone, or wait for that.
  int claims_ = 0;
  uint64_t entries_ = 0;
};

}  // namespace assay::worker
