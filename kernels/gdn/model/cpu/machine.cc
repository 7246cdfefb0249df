#include "machine.h"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <cstring>
#include <memory>
#include <stdexcept>

namespace assay::gdn::cpu {
namespace {

namespace context = boost::context;

constexpr int kMostThreads = 256;
constexpr size_t kStackBytes = size_t{256} * 1024;
// Dynamic shared memory follows the kilobyte that the driver keeps.
constexpr uint32_t kFirstAddress = 1024;
constexpr int kNobody = -1;
constexpr int kMostIdleRounds = 1000;

struct Barrier {
  int arrived = 0;
  int generation = 0;
};

struct Thread {
  [[nodiscard]] bool CanRun() const {
    return !has_ended && (waits_at == nullptr || waits_at->generation != since);
  }

  // Never destroyed, since unwinding a thread after a failure would run its barriers.
  context::fiber* fiber = nullptr;
  alignas(context::fiber) std::array<std::byte, sizeof(context::fiber)> fiber_bytes{};
  const Barrier* waits_at = nullptr;
  int since = 0;
  bool has_ended = false;
  bool polls = false;
  ThreadState state;
};

struct Warp {
  Barrier barrier;
  Lanes lanes{};
  WarpState state;
};

struct LentStack {
  [[nodiscard]] context::stack_context allocate() const {
    context::stack_context stack;
    stack.size = kStackBytes;
    stack.sp = top;
    return stack;
  }
  void deallocate(context::stack_context& /*stack*/) const {}

  std::byte* top;
};

class Block {
 public:
  Block(int number, int thread_count, size_t bytes)
      : index(number),
        threads(thread_count),
        warps(thread_count / kWarpThreads),
        shared_bytes(bytes),
        writers(bytes / sizeof(Words) + 1, kNobody),
        alive(thread_count) {}

  void Run(const std::function<void()>& kernel) {
    static std::vector<std::byte> stacks(kMostThreads * kStackBytes);
    std::memset(SharedMemory(), 0xff, shared_bytes);
    for (size_t id = 0; id < threads.size(); ++id) {
      const auto body = [this, &kernel, id](context::fiber&& caller) {
        scheduler = std::move(caller);
        kernel();
        End(threads[id]);
        return std::move(scheduler);
      };
      threads[id].fiber = new (threads[id].fiber_bytes.data()) context::fiber(
          std::allocator_arg, LentStack{stacks.data() + (id + 1) * kStackBytes}, body);
    }
    for (int idle_rounds = 0; alive > 0; ++idle_rounds) {
      if (idle_rounds == kMostIdleRounds) throw std::runtime_error("the block is deadlocked");
      const int64_t before = progress;
      for (size_t turn = 0; turn < warps.size(); ++turn) RunWarp(InOrder(turn, warps.size()));
      if (progress != before) idle_rounds = 0;
    }
  }

  Thread& own() { return threads[running]; }

  void Suspend() { scheduler = std::move(scheduler).resume(); }

  // Whether this thread was the last, and so did not wait.
  bool Arrive(Barrier& barrier, int expected) {
    ++progress;
    if (++barrier.arrived == expected) {
      barrier = {0, barrier.generation + 1};
      return true;
    }
    own().waits_at = &barrier;
    own().since = barrier.generation;
    Suspend();
    return false;
  }

  int index;
  std::vector<Thread> threads;
  std::vector<Warp> warps;
  std::array<Barrier, 16> barriers{};
  size_t shared_bytes;
  std::vector<int> writers;
  int alive;
  int running = 0;
  int64_t progress = 0;
  std::string failure;
  context::fiber scheduler;

 private:
  static int InOrder(size_t turn, size_t count) {
    return static_cast<int>(CurrentSchedule().last_warp_first ? count - 1 - turn : turn);
  }

  void End(Thread& thread) {
    thread.has_ended = true;
    ++progress;
    if (--alive > 0 && barriers[0].arrived == alive) barriers[0] = {0, barriers[0].generation + 1};
  }

  void RunWarp(int warp) {
    for (int lane = 0; lane < kWarpThreads; ++lane)
      threads[warp * kWarpThreads + lane].polls = false;
    for (bool ran = true; ran;) {
      ran = false;
      for (int turn = 0; turn < kWarpThreads; ++turn) {
        running = warp * kWarpThreads + InOrder(turn, kWarpThreads);
        Thread& thread = own();
        if (!thread.CanRun() || thread.polls) continue;
        thread.waits_at = nullptr;
        *thread.fiber = std::move(*thread.fiber).resume();
        if (!failure.empty()) throw std::runtime_error(failure);
        ran = true;
      }
    }
  }
};

Block* current = nullptr;

}  // namespace

Schedule& CurrentSchedule() {
  static Schedule schedule;
  return schedule;
}

void RunGrid(int blocks, int threads, size_t shared_bytes, const std::function<void()>& kernel) {
  if (threads > kMostThreads) throw std::runtime_error("a block has too many threads");
  for (int turn = 0; turn < blocks; ++turn) {
    Block block(CurrentSchedule().last_warp_first ? blocks - 1 - turn : turn, threads,
                shared_bytes);
    current = &block;
    block.Run(kernel);
  }
}

void Fail(const std::string& why) {
  current->failure = why + " (block " + std::to_string(current->index) + ", thread " +
                     std::to_string(current->running) + ")";
  current->Suspend();
  std::abort();
}

int ThreadIndex() { return current->running; }
int BlockIndex() { return current->index; }

std::byte* SharedMemory() {
  alignas(1024) static std::array<std::byte, kMostSharedBytes> memory;
  return memory.data();
}

std::byte* SharedAt(uint32_t address, size_t bytes) {
  if (address < kFirstAddress || address - kFirstAddress + bytes > current->shared_bytes)
    Fail("an access lies outside shared memory");
  if (address % bytes != 0) Fail("an access to shared memory is not aligned");
  return SharedMemory() + (address - kFirstAddress);
}

uint32_t AddressOf(const void* pointer, size_t bytes) {
  const ptrdiff_t offset = static_cast<const std::byte*>(pointer) - SharedMemory();
  const auto address = static_cast<uint32_t>(offset + kFirstAddress);
  if (SharedAt(address, bytes) != pointer) Fail("a pointer is not to shared memory");
  return address;
}

void ArriveAndWait(int barrier, int threads) {
  // Even the last thread gives way, so that the schedule says which warp goes on first.
  if (current->Arrive(current->barriers.at(barrier), threads == 0 ? current->alive : threads))
    Yield();
}

void Yield() {
  current->own().polls = true;
  current->Suspend();
}

void WithWarp(void* own, void (*act)(const Lanes&)) {
  Warp& warp = current->warps[ThreadIndex() / kWarpThreads];
  warp.lanes[ThreadIndex() % kWarpThreads] = own;
  if (current->Arrive(warp.barrier, kWarpThreads)) act(warp.lanes);
}

ThreadState& OwnState() { return current->own().state; }
WarpState& OwnWarpState() { return current->warps[ThreadIndex() / kWarpThreads].state; }

void WriteUnfenced(void* to, const Words& words, int writer) {
  const uint32_t piece = (AddressOf(to, sizeof(Words)) - kFirstAddress) / sizeof(Words);
  std::memcpy(to, &words, sizeof(Words));
  current->writers[piece] = writer;
  current->threads[writer].state.unfenced.push_back(piece);
}

void FenceOwnWrites() {
  for (const uint32_t piece : OwnState().unfenced) {
    if (current->writers[piece] == ThreadIndex()) current->writers[piece] = kNobody;
  }
  OwnState().unfenced.clear();
}

void WriteByCopyEngine(void* to, const Words& words) {
  if (current->writers[(AddressOf(to, sizeof(Words)) - kFirstAddress) / sizeof(Words)] != kNobody)
    Fail("a bulk copy replaces shared memory that was written without fence.proxy.async");
  std::memcpy(to, &words, sizeof(Words));
}

const Bits* ReadForTensorCores(uint32_t address) {
  const std::byte* bytes = SharedAt(address, sizeof(Words));
  if (current->writers[(address - kFirstAddress) / sizeof(Words)] != kNobody)
    Fail("the tensor cores read shared memory that was written without fence.proxy.async");
  return reinterpret_cast<const Bits*>(bytes);
}

}  // namespace assay::gdn::cpu

// For tests: bit 0 is Schedule::last_warp_first, and bit 1 is late_products.
extern "C" __attribute__((visibility("default"))) void AssayGdnSetSchedule(int bits) {
  assay::gdn::cpu::CurrentSchedule() = {(bits & 1) != 0, (bits & 2) != 0};
}
