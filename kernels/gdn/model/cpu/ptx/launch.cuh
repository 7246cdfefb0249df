// cuda/ptx/launch.cuh, on the model. A launch returns when it has ended.
#pragma once

#include "problem.h"
#include "ptx/base.cuh"

namespace assay::gdn::ptx {

struct UsingDevice {
  explicit UsingDevice(int /*device*/) {}
};

template <typename Kernel>
void Launch(const Problem& problem, int blocks) {
  using Shared = typename Kernel::Shared;
  cpu::RunGrid(blocks, Kernel::kThreads, sizeof(Shared),
               [&] { Kernel::Run(problem, *reinterpret_cast<Shared*>(cpu::SharedMemory())); });
}

}  // namespace assay::gdn::ptx
