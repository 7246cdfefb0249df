// Runs a kernel's own source on a CPU: each thread is a fiber, and warps take turns.
//
// A warp runs as far as it can before the next does, and what is asynchronous happens as early or
// as late as it may. So a missing barrier or wait changes the result under some Schedule. Shared
// memory starts as NaN.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "types.h"

namespace assay::gdn::cpu {

struct Schedule {
  bool last_warp_first = false;
  // If not, copies are late and products early.
  bool late_products = false;
};

Schedule& CurrentSchedule();

// Throws std::runtime_error if a thread fails or the block deadlocks. One launch at a time.
void RunGrid(int blocks, int threads, size_t shared_bytes, const std::function<void()>& kernel);

// The rest is for the running thread.

[[noreturn]] void Fail(const std::string& why);

int ThreadIndex();
int BlockIndex();

std::byte* SharedMemory();
// Both fail unless all the bytes are the block's, and aligned to their count.
uint32_t AddressOf(const void* pointer, size_t bytes);
std::byte* SharedAt(uint32_t address, size_t bytes);

// With `threads` 0, for all of the block's that have not ended.
void ArriveAndWait(int barrier, int threads);

// Lets other warps run, for a thread that polls.
void Yield();

// Waits for the whole warp. One lane then calls `act` with each lane's `own`.
using Lanes = std::array<void*, kWarpThreads>;
void WithWarp(void* own, void (*act)(const Lanes&));

struct Copy {
  void* to;
  Words words;
};

struct ThreadState {
  // By commit, and the last is still open.
  std::vector<std::vector<Copy>> copies{1};
  std::vector<uint32_t> unfenced;
};
ThreadState& OwnState();

struct WarpState {
  std::vector<std::function<void()>> uncommitted;
  std::vector<std::function<void()>> committed;
  bool is_fenced = false;
};
WarpState& OwnWarpState();

// Sixteen bytes of shared memory, which the tensor cores may not read until `writer` has fenced.
void WriteUnfenced(void* to, const Words& words, int writer);
void FenceOwnWrites();
void WriteByCopyEngine(void* to, const Words& words);
const Bits* ReadForTensorCores(uint32_t address);

}  // namespace assay::gdn::cpu
