// Adapts an assay_runner.task_host.TaskHost, which must outlive the task, as python_module.h does
// a kernel.
#pragma once

#include <pybind11/pybind11.h>

#include "gpu_worker/judge/judge.h"

namespace assay::runner {

// Throws verify::ModuleError.
LoadedTask LoadPythonTask(pybind11::handle host, const plain::Pair& pair,
                          const std::string& precision, at::Device device);

// See JudgeHost::write_script. `host` has loaded the task.
std::string WritePythonScript(pybind11::handle host, const Parcel& described);

}  // namespace assay::runner
