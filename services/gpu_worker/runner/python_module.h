// Adapts the assay_runner package's hosts to libverify's interfaces. Methods take the GIL
// themselves, and must be called without it: autograd needs it free.
#pragma once

#include <pybind11/pybind11.h>

#include <memory>

#include "assay/verify/audit.h"
#include "gpu_worker/candidate/candidate_server.h"
#include "gpu_worker/judge/judge.h"

namespace assay::runner {

// `host` is an assay_runner.hosts.TaskHost, and must outlive the task. Throws verify::ModuleError.
LoadedTask LoadPythonTask(pybind11::handle host, const Program& reference, const Program& candidate,
                          at::Device device);

// See JudgeHost::write_script. `host` has loaded the task.
std::string WritePythonScript(pybind11::handle host, const Parcel& described);

// `host` is an assay_runner.hosts.CandidateHost, and must outlive the kernel.
std::unique_ptr<LoadableKernel> MakePythonCandidate(pybind11::handle host, at::Device device);

}  // namespace assay::runner
