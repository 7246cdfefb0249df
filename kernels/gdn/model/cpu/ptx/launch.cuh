// cuda/ptx/launch.cuh, on the model. A launch returns when it has ended.
#pragma once

#include "ptx/base.cuh"

namespace assay::gdn::ptx {

struct UsingDevice {
  explicit UsingDevice(int /*device*/) {}
};

template <typename Kernel, typename Call>
void Launch(const Call& call, int blocks) {
  using Shared = typename Kernel::Shared;
  cpu::RunGrid(blocks, Kernel::kThreads, sizeof(Shared),
               [&] { Kernel::Run(call, *reinterpret_cast<Shared*>(cpu::SharedMemory())); });
}

}  // namespace assay::gdn::ptx
