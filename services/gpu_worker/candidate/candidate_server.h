// The candidate's side of the boundary. Nothing here is trusted by the judge.
#pragma once

#include <functional>
#include <string>

#include "assay/verify/kernel.h"
#include "gpu_worker/wire/channel.h"
#include "gpu_worker/wire/tensors/program.h"

namespace assay::runner {

// A kernel that is first given its source.
class LoadableKernel : public verify::Kernel {
 public:
  virtual verify::Reply Load(const Program& program, double timeout_seconds) = 0;

  // The part of the card that PyTorch may take from now on.
  virtual void LimitMemory(double /*share*/) {}

  // See verify::LocalKernel::RunEach. With `in_pool`, it allocates from the pool in shared_pool.h.
  virtual verify::Reply RunEach(const verify::Call& call,
                                const std::vector<verify::Arguments>& inputs, bool in_pool,
                                const std::function<void()>& await_start) = 0;
};

// See wire::Excuses. It does nothing in a process that serves no judge.
void GiveExcuse(uint64_t number);

// Answers a RemoteKernel until the channel closes. The device's context must be current.
void ServeCandidate(wire::Channel& channel, at::Device device, LoadableKernel& kernel);

}  // namespace assay::runner
