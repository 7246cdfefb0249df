// Measures a running sandbox against its limits.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>

#include "gpu_worker/sandbox/confinement/spec.h"

namespace assay::sandbox {

// A full look at a sandbox is costly, so it is taken seldom. In between the meter glances at the
// machine's totals, and looks at once if they have grown by as much as the sandbox had to spare.
class Meter {
 public:
  static constexpr std::chrono::milliseconds kGlanceInterval{20};

  // The sandbox is the process group `group`.
  Meter(pid_t group, const Spec& spec);

  // Says which limit the sandbox exceeds, or nothing. To be called every kGlanceInterval or more
  // often.
  std::string FindExcess();

  // The spec's limit, or less on a small machine.
  [[nodiscard]] int64_t memory_limit() const { return memory_limit_; }

  // Whether a look has found a process stopped, which nothing inside can bring about.
  [[nodiscard]] bool found_stopped() const { return found_stopped_; }

  // Stops every process, or lets them go on. Those are not then "found stopped".
  void SetPaused(bool paused);

  // For when the sandbox has ended. The next one in the folder must not start over a limit.
  void EmptyScratchIfCrowded();

 private:
  // Follows one of the machine's totals. Falls are ignored, so that they hide no rise.
  class Tripwire {
   public:
    void Set(int64_t room) { room_ = room; }
    [[nodiscard]] int64_t Rise(int64_t total) const {
      return std::max<int64_t>(0, total - last_.value_or(total));
    }
    bool Trips(int64_t total) {
      room_ -= Rise(total);
      last_ = total;
      return room_ < 0;
    }

   private:
    std::optional<int64_t> last_;
    int64_t room_ = 0;
  };

  struct Files {
    int64_t bytes = 0;
    int64_t count = 0;
  };

  // These throw Excess.
  void Look();
  std::vector<pid_t> CountTasks();
  void GlanceAtTasks();
  void AddFolder(const wire::Descriptor& folder, int depth, Files& files);

  pid_t group_;
  Limits limits_;
  int64_t memory_limit_;
  wire::Descriptor scratch_;
  std::string scratch_inside_;
  Tripwire tasks_;
  Tripwire memory_;
  Tripwire disk_;
  wire::Deadline next_task_glance_;
  wire::Deadline next_glance_;
  wire::Deadline next_look_;
  // The processes that could not be read at the last look.
  std::set<pid_t> unreadable_;
  bool found_stopped_ = false;
  bool paused_ = false;
  bool ended_ = false;
};

// Such as "went over the limit of 64 MiB of output".
std::string OverLimit(int64_t bytes, const std::string& what);

}  // namespace assay::sandbox
