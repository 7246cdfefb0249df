// The work of the judge's sandbox: audits or a measurement of one task, reported to the daemon as
// they go.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "assay/verify/audit.h"
#include "gpu_worker/wire/tensors/program.h"
#include "gpu_worker/wire/tensors/tensor_pipe.h"

namespace assay::runner {

struct LoadedTask {
  std::unique_ptr<verify::Task> task;
  // Each as another process is to load it.
  Program reference;
  Program candidate;
  bool compiles_each_shape = false;
};

struct JudgeHost {
  // Makes the device's context current, and returns the device.
  std::function<at::Device()> open_device;
  // Uses the time until the job comes.
  std::function<void()> warm_up;
  // Runs the task's top level. Throws verify::ModuleError.
  std::function<LoadedTask(const plain::Pair& pair, const std::string& precision)> load_task;
  // A program that shows a counterexample, or nothing if it would be too large. It is given the
  // packed call, with "finding", "twins", "candidate" and "timeout_seconds" added.
  std::function<std::string(const Parcel& described)> write_script;
};

void RunJudge(wire::Channel& daemon, const JudgeHost& host);

}  // namespace assay::runner
