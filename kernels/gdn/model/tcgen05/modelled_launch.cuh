// Launches a kernel with the model's state, waits for it, and throws if it broke a rule.
#pragma once

#include <memory>
#include <stdexcept>

#include "rules.cuh"

namespace assay::gdn::model {

// Each unit of compilation has its own `launched`, and so needs its own copies of these.
namespace {

template <typename Kernel>
struct Watched {
  using Shared = typename Kernel::Shared;
  static constexpr int kThreads = Kernel::kThreads;
  static constexpr int kBlocksPerSm = 1;

  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    Kernel::Run(problem, shared);
    ptx::SyncAt(kLastBarrier, kThreads);
    Require(OwnBlock().columns == 0, Broken::kNotFreed);
  }

  static constexpr int kLastBarrier = 15;
};

template <typename Kernel>
void Launch(const Problem& problem, int blocks) {
  using Memory = std::unique_ptr<void, void (*)(void*)>;
  const Memory states(NewMemory(blocks * sizeof(BlockState)), DeleteMemory);
  const Memory broken(NewMemory(sizeof(Broken)), DeleteMemory);
  const Launched next{CurrentSettings(), static_cast<BlockState*>(states.get()),
                      static_cast<Broken*>(broken.get())};
  Announce(next);
  ptx::Launch<Watched<Kernel>>(problem, blocks);
  if (const Broken rule = AwaitBroken(next.broken); rule != Broken::kNothing)
    throw std::runtime_error(std::string("the model of tcgen05: ") + Describe(rule));
}

}  // namespace
}  // namespace assay::gdn::model
