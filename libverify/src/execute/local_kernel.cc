#include "assay/verify/local_kernel.h"

#include <ATen/Context.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>

#include <span>
#include <utility>

#include "execute/data_flow.h"
#include "execute/gradients.h"
#include "execute/guard_zones.h"
#include "execute/staging.h"
#include "tensors/tensors.h"

namespace assay::verify {
namespace {

constexpr size_t kLiveModules = 6;
// Enough for ORD-02's five runs, unless the outputs have this many elements.
constexpr size_t kRememberedCalls = 4;
constexpr int64_t kLargeOutput = int64_t{1} << 26;

bool SharesMemory(const at::Tensor& tensor, const std::vector<at::Tensor>& others) {
  const auto extent = [](const at::Tensor& view) {
    const auto begin = reinterpret_cast<uintptr_t>(view.storage().data());
    return std::pair(begin, begin + view.storage().nbytes());
  };
  if (!HasOwnData(tensor) || tensor.numel() == 0) return false;
  const auto own = extent(tensor);
  return std::any_of(others.begin(), others.end(), [&](const at::Tensor& other) {
    if (!HasOwnData(other)) return false;
    const auto [begin, end] = extent(other);
    return begin < own.second && own.first < end;
  });
}

// Results may be parts of one allocation, but not the same part.
bool RepeatsAnother(const at::Tensor& result, std::span<const at::Tensor> others) {
  return HasOwnData(result) && result.numel() > 0 &&
         std::any_of(others.begin(), others.end(), [&](const at::Tensor& other) {
           return HasOwnData(other) && other.numel() > 0 &&
                  other.const_data_ptr() == result.const_data_ptr();
         });
}

at::Tensor PrivateCopy(const at::Tensor& tensor, at::Device device) {
  const at::Tensor dense = tensor.layout() == at::kStrided ? tensor : tensor.to_dense();
  return at::empty(dense.sizes(), at::device(device).dtype(dense.scalar_type()))
      .copy_(dense.detach());
}

// Takes over the memory of a large result that nothing else refers to, and copies any other.
at::Tensor TakenOrCopied(at::Tensor& result, const Call& call, at::Device device) {
  const bool fit = result.numel() > kLargeOutput && !call.circumstances.poison &&
                   call.tracing == Tracing::kOff && call.circumstances.timing == Timing::kSettled &&
                   HasOwnData(result) && result.device() == device && result.is_contiguous() &&
                   !result.is_conj() && !result.is_neg() && result.storage().resizable() &&
                   result.storage().nbytes() == result.nbytes();
  if (!fit) return PrivateCopy(result, device);
  result = result.variable_data();
  if (result.storage().use_count() > 1) return PrivateCopy(result, device);
  return std::exchange(result, at::empty({0}));
}

std::vector<at::Tensor> StateAfter(const Call& call, const Arguments& inputs, Module& module) {
  std::map<std::string, at::Tensor> live;
  for (const Weight& weight : module.Weights()) live[weight.name] = weight.value;
  std::vector<at::Tensor> state = inputs.tensors;
  for (const Weight& weight : call.weights) {
    if (weight.watched) state.push_back(live.at(weight.name));
  }
  return state;
}

std::vector<at::Tensor> AllGiven(const Arguments& inputs, Module& module) {
  std::vector<at::Tensor> given = inputs.tensors;
  for (const Weight& weight : module.Weights()) given.push_back(weight.value);
  return given;
}

// CUDA reports such a launch only at the next one, which would be another call's.
void RaiseIfGridWasEmpty(const Arguments& inputs, at::Device device) {
  if (std::ranges::any_of(inputs.tensors,
                          [](const at::Tensor& input) { return input.numel() == 0; }))
    at::empty({1}, at::device(device)).fill_(1);
}

int64_t RandomTrace(at::Device device) {
  const auto on_host = at::empty({}, at::kLong).random_().item<int64_t>();
  if (device.is_cpu()) return on_host;
  try {
    const at::Generator& generator = at::globalContext().defaultGenerator(device);
    return on_host ^ static_cast<int64_t>(generator.current_seed() + generator.get_offset());
  } catch (const c10::Error&) {
    // A graph capture that failed leaves the generator unusable, though the module may have coped.
    return on_host;
  }
}

}  // namespace

at::Tensor StorageSpan(const at::Tensor& tensor) {
  int64_t length = 1;
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    length += (tensor.size(axis) - 1) * tensor.stride(axis);
  }
  return tensor.as_strided({tensor.numel() == 0 ? 0 : length}, {1});
}

void Module::Assign(const std::vector<Weight>& weights) {
  for (const Weight& live : Weights()) {
    for (const Weight& weight : weights) {
      if (weight.name == live.name) live.value.copy_(weight.value);
    }
  }
}

std::function<std::vector<at::Tensor>()> Module::Arm(const std::vector<Arguments>& inputs,
                                                     uint64_t random_state) {
  return [this, inputs, random_state] {
    std::vector<at::Tensor> outputs;
    for (const Arguments& arguments : inputs) {
      for (at::Tensor& output : Forward(arguments, random_state))
        outputs.push_back(std::move(output));
    }
    return outputs;
  };
}

LocalKernel::LocalKernel(ModuleFactory factory, at::Device device, FencedMemory fenced)
    : factory_(std::move(factory)),
      device_(device),
      fenced_(std::move(fenced)),
      last_trace_(std::make_shared<TraceMemory>()) {}

Reply LocalKernel::Build(const Setup& setup, int64_t /*max_bytes*/) {
  return Guarded(device_, [&](Reply& reply) {
    reply.stage = Stage::kBuild;
    reply.weights = ModuleFor(setup).Weights();
    for (Weight& weight : reply.weights) weight.value = PrivateCopy(weight.value, device_);
    Await(device_);
  });
}

Reply LocalKernel::Run(const Call& call) {
  Reply result = Guarded(device_, [&](Reply& reply) {
    reply.stage = Stage::kBuild;
    Module& module = ModuleFor(call.setup);
    reply.stage = Stage::kCall;
    Forward(module, call, reply);
  });
  GiveBackIdleMemory(device_);
  return result;
}

Reply LocalKernel::RunEach(const Call& call, const std::vector<Arguments>& inputs,
                           const std::function<void()>& await_start) {
  return Guarded(device_, [&](Reply& reply) {
    reply.stage = Stage::kBuild;
    Module& module = ModuleFor(call.setup);
    reply.stage = Stage::kCall;
    module.Assign(call.weights);
    SeedGenerators(device_, call.random_state);
    const auto run = module.Arm(inputs, call.random_state);
    Synchronize(device_);
    await_start();
    for (at::Tensor& output : run()) reply.outputs.push_back({.value = std::move(output)});
  });
}

Module& LocalKernel::ModuleFor(const Setup& setup) {
  std::string key = c10::str(setup.constructor.structure, setup.seed, ' ',
                             setup.dtype.value_or(at::ScalarType::Undefined),
                             setup.training.has_value(), setup.training.value_or(false));
  const auto found = std::find_if(instances_.begin(), instances_.end(),
                                  [&](const Instance& instance) { return instance.key == key; });
  if (found != instances_.end()) {
    if (found != instances_.begin()) {
      instances_.splice(std::next(instances_.begin()), instances_, found);
    }
    return *found->module;
  }
  if (instances_.size() == kLiveModules) instances_.pop_back();
  Setup copy = setup;
  for (at::Tensor& tensor : copy.constructor.tensors) tensor = CopyWithStrides(tensor);
  SeedGenerators(device_, setup.seed);
  const auto place = instances_.empty() ? instances_.end() : std::next(instances_.begin());
  return *instances_.insert(place, {std::move(key), factory_(copy)})->module;
}

void LocalKernel::Forward(Module& module, const Call& call, Reply& reply) {
  module.Assign(call.weights);
  const Arguments inputs = StageInputs(call, module, device_, one_stream_);
  const std::optional<Poison>& poison = call.circumstances.poison;
  std::optional<GuardZones> zones;
  if (poison)
    zones.emplace(*poison, device_, one_stream_, fenced_, inputs.tensors, module.Weights());
  const auto blame = c10::make_scope_exit([&] {
    if (poison && poison->blame && !zones->library_faulted())
      reply.stray_load = "one of its kernels touches memory";
  });
  std::optional<DataFlow> flow;
  if (call.tracing != Tracing::kOff)
    flow.emplace(call.tracing, device_, one_stream_, AllGiven(inputs, module), *last_trace_);
  SeedGenerators(device_, call.random_state);
  // Only the probes of timing may show a race with another stream.
  if (!one_stream_) Await(device_);

  std::vector<at::Tensor> results = call.autograd == Autograd::kOff
                                        ? module.Forward(inputs, call.random_state)
                                        : ForwardWithAutograd(module, inputs, call, reply);
  if (flow) reply.flow = flow->Finish(results);
  const bool early = call.may_return_early && one_stream_ && !poison &&
                     call.circumstances.timing == Timing::kSettled;
  if (!early && call.circumstances.timing != Timing::kOtherStreamsLate) Await(device_);
  if (zones) reply.stray_store = zones->Inspect();
  RaiseIfGridWasEmpty(inputs, device_);
  if (call.reply_with_state) results = StateAfter(call, inputs, module);
  if (!call.enlarged.empty()) std::ranges::transform(results, results.begin(), Thinned);

  for (const at::Tensor& result : results) {
    reply.outputs.push_back(
        {.device = c10::DeviceTypeName(result.device().type(), true),
         .aliases_input = SharesMemory(result, inputs.tensors),
         .aliases_previous =
             RepeatsAnother(result, std::span(results).first(reply.outputs.size())) ||
             std::any_of(earlier_outputs_.begin(), earlier_outputs_.end(),
                         [&](const auto& earlier) { return SharesMemory(result, earlier); })});
  }
  for (size_t i = 0; i < results.size(); ++i) {
    reply.outputs[i].value = TakenOrCopied(results[i], call, device_);
  }
  if (call.circumstances.timing == Timing::kOtherStreamsLate) Await(device_);
  reply.random_trace = RandomTrace(device_);
  if (!call.reply_with_state) Remember(std::move(results));
}

void LocalKernel::Remember(std::vector<at::Tensor> outputs) {
  int64_t elements = 0;
  for (at::Tensor& output : outputs) {
    output = output.detach();
    elements += output.numel();
  }
  earlier_outputs_.push_front(std::move(outputs));
  earlier_outputs_.resize(elements > kLargeOutput ? 1 : kRememberedCalls);
}

Reply Guarded(at::Device device, const std::function<void(Reply&)>& work) {
  Reply reply;
  const auto record = [&reply](Fault fault, std::string error) {
    reply = Reply{.fault = fault,
                  .stage = reply.stage,
                  .error = std::move(error),
                  .stray_load = reply.stray_load};
  };
  try {
    const c10::NoGradGuard no_grad;
    work(reply);
    return reply;
  } catch (const ModuleError& error) {
    record(error.fault, error.what());
  } catch (const c10::Error& error) {
    record(IsOutOfMemory(error) ? Fault::kOutOfMemory : Fault::kRaised,
           error.what_without_backtrace());
  } catch (const std::exception& error) {
    record(Fault::kRaised, error.what());
  }
  // Only a wait tells a clean exception from a lost context.
  try {
    Synchronize(device);
  } catch (const c10::Error& error) {
    record(Fault::kCrashed, error.what_without_backtrace());
  }
  return reply;
}

}  // namespace assay::verify
