// "Call this on these tensors": all that a gate knows of a reference or a candidate.
#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "assay/verify/report.h"

namespace assay::verify {

// The arguments of a constructor or a call.
struct Arguments {
  std::vector<at::Tensor> tensors;
  // JSON that says how the tensors and any plain values nest. The verifier passes it on, but may
  // replace its numbers as the contract allows.
  std::string structure = "[]";
};

// How to construct a module. Equal setups mean the same live module.
struct Setup {
  Arguments constructor;
  // If set, floating parameters and buffers are converted to it. For fp64, so are attributes.
  std::optional<at::ScalarType> dtype;
  // The random state at construction.
  uint64_t seed = 0;
  // If set, the module is put in training mode, or out of it.
  std::optional<bool> training;
};

// A tensor that a module holds.
struct Weight {
  enum class Role { kParameter, kBuffer, kAttribute };

  std::string name;
  Role role = Role::kParameter;
  at::Tensor value;
  // See Call::reply_with_state.
  bool watched = false;
};

enum class Autograd {
  kOff,
  // Record a graph, only to set Reply::own_backward.
  kInspect,
  // Reply with gradients in place of outputs: one for each floating input, then one for each
  // floating parameter in Call::weights. A gradient that does not exist is zeros.
  kGradients,
};

// Where an input's elements lie in its allocation. With no strides they lie as they were given.
// Along an axis of stride 0, every element takes the value of the first.
struct Placement {
  std::vector<int64_t> strides;
  int64_t offset = 0;
};

// Puts guard zones round the inputs, the weights and each tensor that the call makes.
struct Poison {
  // In place of zones, one end of each tensor meets addresses that fault when they are touched.
  enum class Fence { kNone, kAfter, kBefore };

  // The high byte of every two in a guard zone.
  uint8_t guards = 0;
  // Every byte of a tensor that is made without values.
  uint8_t fresh = 0;
  Fence fence = Fence::kNone;
  // Waits round each of PyTorch's operators, so that Reply::stray_load can say whose a fault is.
  bool blame = false;
};

enum class Timing {
  // The device is idle when the call starts, and again before its outputs are read.
  kSettled,
  // The outputs are read on the caller's stream at once, and any other stream is held up.
  kOtherStreamsLate,
  // The inputs are still being written on the caller's stream when the call starts.
  kInputsLate,
};

// Calls that come first, on the very tensors that then take the real inputs.
struct Rehearsal {
  // One for each input, of the same shape.
  std::vector<at::Tensor> inputs;
  int calls = 0;
  // After the first, no call starts later than this.
  double seconds = 0;
};

// What must make no difference to a right kernel's answer.
struct Circumstances {
  // None, or one for each input.
  std::vector<Placement> placements;
  Rehearsal rehearsal;
  Timing timing = Timing::kSettled;
  std::optional<Poison> poison;
  // Holds back half of each kernel's blocks and warps: 1 one half, 2 the other, and 0 neither.
  std::optional<int> stagger;
  // The gradients are those of a second backward through the same graph.
  bool backward_twice = false;

  [[nodiscard]] bool IsPlain() const {
    return placements.empty() && rehearsal.calls == 0 && timing == Timing::kSettled && !poison &&
           !stagger && !backward_twice;
  }
};

enum class Tracing {
  kOff,
  // Fill in Reply::flow. What is as in the last such call does not count as computed.
  kFollow,
  // Repeats that call, but spoils what the module's own kernels computed in it.
  kDisturb,
};

struct Call {
  Setup setup;
  // Never changed: the module gets copies, with the same strides.
  Arguments inputs;
  // Written in place into the live module before the call. Others keep their values.
  std::vector<Weight> weights;
  uint64_t random_state = 0;
  // Which configuration each autotuner uses, modulo how many it has.
  int tuning = 0;
  Autograd autograd = Autograd::kOff;
  // For kGradients: one for each floating output.
  std::vector<at::Tensor> cotangents;
  // Outputs beyond this total may come back as meta tensors, with a shape and dtype but no data.
  int64_t max_output_bytes = std::numeric_limits<int64_t>::max();
  Circumstances circumstances;
  // Reply in place of outputs with each input, then each watched weight, as the call leaves them.
  bool reply_with_state = false;
  // Fill in Activity::own_time_share if that can be done.
  bool time_kernels = false;
  Tracing tracing = Tracing::kOff;
  // For the reference: where a sort or a top-k could name another element, it does.
  bool other_ties = false;
  // None, or for each input a shape to which it is repeated just before the call. Of a large output
  // only a sample comes back.
  std::vector<std::vector<int64_t>> enlarged;
  // The kernel need not wait for the device's current stream. The caller does, and takes an error
  // there for a crash.
  bool may_return_early = false;
  // A kernel that can be stopped takes the module for hung after this long, apart from compiling.
  double patience_seconds = std::numeric_limits<double>::infinity();
};

enum class Fault {
  kNone,
  kRaised,
  // It raised to say that it does not offer what was asked, such as a backward.
  kNotImplemented,
  // A kernel did not fit the device.
  kOutOfResources,
  // The device's memory ran out, perhaps because others share it.
  kOutOfMemory,
  // This machine cannot run it, through no fault of the module.
  kUnsupported,
  // The process or its CUDA context is gone.
  kCrashed,
  kTimedOut,
};

struct Output {
  // A contiguous copy on the audit's device, owned by the caller.
  at::Tensor value;
  // The type of the device that the module left it on, such as "cuda".
  std::string device;
  bool aliases_input = false;
  // Shares memory with an output of one of the last few calls, which was still alive, or starts
  // where an earlier output of this call does.
  bool aliases_previous = false;
};

// What ran on the device during a call.
struct Activity {
  bool own_kernel = false;
  std::optional<double> own_time_share;
  // Whether Circumstances::stagger reached any kernel.
  bool staggered = false;
  // Present with `own_time_share`.
  std::optional<Profile> profile;
};

// The most that became of what the module's own kernels wrote.
enum class Flow {
  // Nothing of it was returned, or read by an operator.
  kNowhere,
  // It only repeats other tensors or a constant, or operators undid it.
  kCopied,
  kComputed,
  // And the outputs descend from it.
  kInOutputs,
};

struct Reply {
  Fault fault = Fault::kNone;
  Stage stage = Stage::kCall;
  std::string error;
  std::string last_output;

  // From Run.
  std::vector<Output> outputs;
  // From Build: copies of the tensors that the module holds, in its order.
  std::vector<Weight> weights;

  // The distinct launches of the module's own kernels, where launches can be watched.
  std::vector<Launch> launches;
  bool asked_for_tf32 = false;
  // Whether the autograd graph holds a backward that is not PyTorch's.
  bool own_backward = false;
  // The most configurations that any autotuner has, and those in use.
  int tunings = 1;
  std::string tuning;
  // Equal after two calls if both consumed PyTorch's random numbers alike.
  int64_t random_trace = 0;
  // The first store and the first load that were seen outside the module's tensors, in words.
  std::string stray_store;
  std::string stray_load;
  // What the backward wrote over, under Circumstances::backward_twice.
  std::string overwritten;
  // A kernel that was launched, and that works out an offset in 32 bits.
  std::string narrow_offsets;
  Flow flow = Flow::kNowhere;
  // The type of an output that can run code when it is used.
  std::string lazy_type;
  // Absent where launches cannot be watched.
  std::optional<Activity> activity;
  // The call's wall time. Filled in by the verifier, and for the reference only.
  double seconds = 0;
  // How much of the call went on compiling, by the module's own account.
  double compile_seconds = 0;
  // With kTimedOut: other jobs are not why, since they were paused for the end of the wait.
  bool hung = false;
  // Whether the module's process has made a CUDA stream.
  bool made_streams = false;
  // Something about the module that a reader of the verdict should know.
  std::string note;
  // Of a reference in fp64: the coarsest half dtype that it would otherwise have cast to.
  std::string rounds_to;

  [[nodiscard]] bool ok() const { return fault == Fault::kNone; }
  [[nodiscard]] bool HasAllData() const {
    return std::none_of(outputs.begin(), outputs.end(),
                        [](const Output& output) { return output.value.is_meta(); });
  }
  // An exception of the module's own, which leaves it usable.
  [[nodiscard]] bool raised() const {
    return fault == Fault::kRaised || fault == Fault::kNotImplemented ||
           fault == Fault::kOutOfResources;
  }
  [[nodiscard]] bool fatal() const { return fault == Fault::kCrashed || fault == Fault::kTimedOut; }
};

// A module's failures come back as Reply::fault, and the kernel stays usable after them. An
// exception from either method is a failure of the verifier. Not thread-safe.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Constructs the module if it is not live, and lists its weights unless they exceed `max_bytes`,
  // in which case they may be meta tensors.
  virtual Reply Build(const Setup& setup, int64_t max_bytes) = 0;

  // Constructs the module if it is not live, calls it and waits for the device.
  virtual Reply Run(const Call& call) = 0;

  // Says that the next Run will probably have this call's tensors, which nobody changes meanwhile.
  // The kernel may start to copy them on the current stream, but must not call the module or wait.
  virtual void Anticipate(const Call& /*call*/) {}

  // Says that the next request is to Run this very call. A module in another process may begin.
  virtual void Begin(const Call& /*call*/) {}

  // Whether it converts a call's floating tensors to fp64 if Setup::dtype asks for that. It spares
  // the caller a copy of each.
  [[nodiscard]] virtual bool WidensInputs() const { return false; }
};

}  // namespace assay::verify
