// The work of the judge's sandbox: one audit, reported to the daemon as it goes.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "assay/verify/audit.h"
#include "gpu_worker/runner/tensor_pipe.h"

namespace assay::runner {

struct JudgeHost {
  // Makes the device's context current, and returns the device.
  std::function<at::Device()> open_device;
  // Runs the task's top level. Throws verify::ModuleError.
  std::function<std::unique_ptr<verify::Task>(const std::string& source)> load_task;
  // A program that shows a counterexample, or nothing if it would be too large. It is given the
  // packed call, with "finding", "twins", "candidate" and "timeout_seconds" added.
  std::function<std::string(const Parcel& described)> write_script;
};

void RunJudge(ipc::Channel& daemon, const JudgeHost& host);

}  // namespace assay::runner
