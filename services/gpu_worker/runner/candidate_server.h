// The candidate's side of the boundary. Nothing here is trusted by the judge.
#pragma once

#include <string>

#include "assay/verify/kernel.h"
#include "gpu_worker/ipc/channel.h"

namespace assay::runner {

// A kernel that is first given its source.
class LoadableKernel : public verify::Kernel {
 public:
  virtual verify::Reply Load(const std::string& source, double timeout_seconds) = 0;
};

// Answers a RemoteKernel until the channel closes. The device's context must be current.
void ServeCandidate(ipc::Channel& channel, at::Device device, LoadableKernel& kernel);

}  // namespace assay::runner
