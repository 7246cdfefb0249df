// Finds the runner, Python and CUDA on this machine.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace assay::worker {

struct Installation {
  // The folder that holds the assay_runner package.
  std::filesystem::path packages;
  std::filesystem::path python;
  // Empty if there is no nvcc.
  std::filesystem::path cuda_home;
  // The template's whole environment, as NAME=VALUE. Only paths found here are in it.
  std::vector<std::string> environment;
};

// An empty `python` means the one that the runner was built with, or else python3 on the PATH.
Installation FindInstallation(const std::string& python);

// Of this program and the runner's files.
std::string BuildDigest(const Installation& installation);

// The toolkit's, such as "13.0". Empty if there is none.
std::string CudaRelease(const Installation& installation);

// The GPUs that the user has left visible, each as a value for CUDA_VISIBLE_DEVICES. It may list
// more than there are; CUDA stops at the first that is missing. Empty if there is no driver.
std::vector<std::string> VisibleCards();

}  // namespace assay::worker
