// The work of the judge's sandbox: one audit, reported to the daemon as it goes.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "assay/verify/audit.h"
#include "gpu_worker/ipc/channel.h"

namespace assay::runner {

struct JudgeHost {
  // Makes the device's context current, and returns the device.
  std::function<at::Device()> open_device;
  // Runs the task's top level. Throws verify::ModuleError.
  std::function<std::unique_ptr<verify::Task>(const std::string& source)> load_task;
};

void RunJudge(ipc::Channel& daemon, const JudgeHost& host);

}  // namespace assay::runner
