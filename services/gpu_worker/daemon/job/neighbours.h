// A judge's dealings with the other jobs on its device.
#pragma once

#include "gpu_worker/daemon/sharing/device_share.h"
#include "gpu_worker/wire/judge_protocol.h"

namespace assay::worker {

// See wire/judge_protocol.h. Whatever waits throws Stopped on request.
class Neighbours {
 public:
  Neighbours(DeviceShare& share, DeviceShare::Turn& turn, std::stop_token stop)
      : share_(share), turn_(turn), stop_(std::move(stop)) {}
  Neighbours(const Neighbours&) = delete;
  Neighbours& operator=(const Neighbours&) = delete;
  ~Neighbours() { SetInLongCall(false); }

  [[nodiscard]] wire::Standing Standing() const;
  // `under_way`: a restart would lose the candidate's work too.
  bool Reserve(int64_t bytes, bool under_way);

  void SetInLongCall(bool is_in_one);

  void Pause(const Pauses::Brakes& own, bool to_measure);
  // Returns whether they were still paused.
  bool Resume(bool in_vain = false);
  // Must be called every second or so.
  void ResumeIfOverdue();

  // For how long others have had this job paused since the last call.
  wire::Clock::duration TakeTimeLost();

 private:
  DeviceShare& share_;
  DeviceShare::Turn& turn_;
  const std::stop_token stop_;
  int own_long_calls_ = 0;
  StartLine::Ticket measuring_;
  Pauses::Pause pause_;
  wire::Deadline paused_at_;
  // The part of the device's tally that has been taken, or is this job's own doing.
  wire::Clock::duration counted_ = share_.pauses().tally().length;
};

}  // namespace assay::worker
