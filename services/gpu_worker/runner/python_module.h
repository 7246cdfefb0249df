// Adapts the assay_runner package's hosts to libverify's interfaces. Methods take the GIL
// themselves, and must be called without it: autograd needs it free.
#pragma once

#include <pybind11/pybind11.h>

#include <memory>

#include "assay/verify/local_kernel.h"
#include "gpu_worker/candidate/candidate_server.h"

namespace assay::runner {

// Whose fault the exception is, and its gist.
std::pair<verify::Fault, std::string> Describe(const pybind11::error_already_set& error);

// Runs Python code, and turns whatever it raises into a ModuleError.
template <typename Work>
auto InPython(const Work& work) {
  const pybind11::gil_scoped_acquire gil;
  try {
    return work();
  } catch (const pybind11::error_already_set& error) {
    const auto [fault, message] = Describe(error);
    throw verify::ModuleError(fault, message);
  }
}

// `host` is an assay_runner.hosts.Host, and must outlive the kernel.
std::unique_ptr<LoadableKernel> MakePythonKernel(pybind11::handle host, at::Device device);

}  // namespace assay::runner
