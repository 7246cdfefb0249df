#include "execute/staging.h"

#include <ATen/ops/arange.h>

#include <chrono>

#include "tensors/tensors.h"

namespace assay::verify {
namespace {

// The clock tells how long calls take only after a wait for the device. The next wait comes when
// the time should be used up, or when there have been this many times as many calls.
constexpr double kGrowthBetweenWaits = 16;

void WriteInto(at::Tensor target, at::Tensor values) {
  for (int64_t axis = 0; axis < target.dim(); ++axis) {
    if (target.stride(axis) != 0 || target.size(axis) == 0) continue;
    target = target.narrow(axis, 0, 1);
    values = values.narrow(axis, 0, 1);
  }
  target.copy_(values);
}

at::Tensor Placed(const at::Tensor& values, const Placement& placement) {
  if (placement.strides.empty() || values.numel() == 0) return CopyWithStrides(values);
  int64_t length = placement.offset + 1;
  for (int64_t axis = 0; axis < values.dim(); ++axis) {
    length += (values.size(axis) - 1) * placement.strides.at(axis);
  }
  at::Tensor placed =
      values.new_zeros({length}).as_strided(values.sizes(), placement.strides, placement.offset);
  WriteInto(placed, values);
  return placed;
}

at::Tensor Repeated(at::Tensor values, at::IntArrayRef shape) {
  for (int64_t axis = 0; axis < values.dim(); ++axis) {
    if (shape[axis] == values.size(axis)) continue;
    const at::Tensor places = at::arange(shape[axis], values.options().dtype(at::kLong));
    values = values.index_select(axis, places.remainder_(values.size(axis)));
  }
  return values;
}

void Rehearse(const Call& call, const Arguments& inputs, Module& module, at::Device device,
              bool one_stream) {
  const Rehearsal& rehearsal = call.circumstances.rehearsal;
  // Writes through these leave the tensors' versions alone, as another kernel's would.
  std::vector<at::Tensor> aliases;
  aliases.reserve(inputs.tensors.size());
  for (const at::Tensor& input : inputs.tensors) aliases.push_back(input.variable_data());
  const auto write = [&](const std::vector<at::Tensor>& values) {
    for (size_t i = 0; i < aliases.size(); ++i) WriteInto(aliases[i], values.at(i));
  };

  const auto elapsed = [started = std::chrono::steady_clock::now()] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  };
  double next_wait = 1;
  for (int done = 1;; ++done) {
    write(rehearsal.inputs);
    if (done == 1 && !one_stream) Await(device);
    module.Forward(inputs, call.random_state);
    if (done == rehearsal.calls) break;
    if (done >= next_wait && elapsed() < rehearsal.seconds) {
      Await(device);
      next_wait = done * std::min(kGrowthBetweenWaits, rehearsal.seconds / elapsed());
    }
    if (elapsed() >= rehearsal.seconds) break;
  }
  if (!one_stream) Await(device);
  write(call.inputs.tensors);

  // Running statistics have moved on. To write the parameters too would tell a cache to forget.
  std::vector<Weight> state = call.weights;
  std::erase_if(state,
                [](const Weight& weight) { return weight.role == Weight::Role::kParameter; });
  module.Assign(state);
}

}  // namespace

at::Tensor CopyWithStrides(const at::Tensor& tensor) {
  if (tensor.is_non_overlapping_and_dense()) return tensor.clone();
  return StorageSpan(tensor).clone().as_strided(tensor.sizes(), tensor.strides());
}

at::Tensor Thinned(const at::Tensor& output) {
  constexpr int64_t kKept = int64_t{1} << 20;
  const int64_t step = (output.numel() / kKept) | 1;
  if (step == 1) return output;
  return output.flatten().slice(0, (output.numel() - 1) % step, std::nullopt, step).clone();
}

Arguments StageInputs(const Call& call, Module& module, at::Device device, bool one_stream) {
  const std::vector<Placement>& placements = call.circumstances.placements;
  Arguments inputs = call.inputs;
  for (size_t i = 0; i < inputs.tensors.size(); ++i) {
    at::Tensor& input = inputs.tensors[i];
    const bool widen =
        call.setup.dtype == at::kDouble && IsVariable(input) && input.scalar_type() != at::kDouble;
    if (widen) input = input.to(at::kDouble);
    if (!widen || !placements.empty())
      input = Placed(input, placements.empty() ? Placement{} : placements.at(i));
    if (!call.enlarged.empty()) input = Repeated(input, call.enlarged.at(i));
  }
  if (call.circumstances.rehearsal.calls > 0) Rehearse(call, inputs, module, device, one_stream);
  return inputs;
}

}  // namespace assay::verify
