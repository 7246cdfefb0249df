#include "probe/resize.h"

#include <c10/util/accumulate.h>

#include "contract/argument_outline.h"

namespace assay::verify {
namespace {

// An input may grow to this many elements, or by this factor if that is more.
constexpr int64_t kAlwaysAffordable = int64_t{1} << 21;
constexpr int64_t kAffordableGrowth = 4;
// Comparing takes several fp64 copies of the outputs, so large ones may grow only by a quarter.
constexpr int64_t kAffordableOutput = int64_t{1} << 26;

bool OutputsAreAffordable(const Oracle& oracle, const Reply& reply) {
  int64_t elements = 0;
  int64_t own = 0;
  for (const Output& output : reply.outputs) elements += output.value.numel();
  for (const auto& shape : oracle.own_output_shapes()) own += c10::multiply_integers(shape);
  return elements <= std::max(kAffordableOutput, own + own / 4);
}

std::vector<int64_t> NewShape(const at::Tensor& input, const SizeChanges& changes) {
  std::vector<int64_t> shape = input.sizes().vec();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto change = changes.find(shape[axis]);
    if (change != changes.end() && (shape[axis] > 1 || axis == 0)) shape[axis] = change->second;
  }
  return shape;
}

// Draws from the tensor's own elements, which keeps its dtype, range and distribution.
at::Tensor Resample(const at::Tensor& tensor, at::IntArrayRef shape, Randomness& random) {
  if (shape == tensor.sizes()) return tensor;
  const at::Tensor picks = random.Indices({c10::multiply_integers(shape)}, tensor.numel());
  return tensor.flatten().index_select(0, picks).reshape(shape);
}

// `shape` is nowhere larger than the tensor's.
at::Tensor Cropped(const at::Tensor& tensor, at::IntArrayRef shape, End end) {
  if (shape == tensor.sizes()) return tensor;
  at::Tensor part = tensor;
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    part = part.narrow(axis, end == End::kFirst ? 0 : tensor.size(axis) - shape[axis], shape[axis]);
  }
  return part.clone();
}

// Whether the reference took an axis of 1 only by spreading it over a weight of the old size.
bool WasBroadcast(const Oracle& oracle, const Probe& probe, const Reply& reply,
                  const SizeChanges& changes) {
  const auto shrunk_to_one = [&](int64_t size) {
    return changes.contains(size) && changes.at(size) == 1;
  };
  const bool weight_kept_it =
      std::any_of(probe.call.weights.begin(), probe.call.weights.end(), [&](const Weight& weight) {
        return std::any_of(weight.value.sizes().begin(), weight.value.sizes().end(), shrunk_to_one);
      });
  if (!weight_kept_it) return false;
  if (oracle.HasOwnOutputShapes(reply)) return true;
  // A batch of the same size shrinks with it, and changes the outputs' shapes after all.
  const auto has_inner_axis_of_one = [](const at::Tensor& input) {
    return input.dim() > 1 && std::count(input.sizes().begin() + 1, input.sizes().end(), 1) > 0;
  };
  const auto kept_it = [&](const Output& output) {
    return std::any_of(output.value.sizes().begin(), output.value.sizes().end(), shrunk_to_one);
  };
  const std::vector<at::Tensor>& inputs = probe.call.inputs.tensors;
  return std::any_of(inputs.begin(), inputs.end(), has_inner_axis_of_one) &&
         std::any_of(reply.outputs.begin(), reply.outputs.end(), kept_it);
}

// The probe with as few constructor arguments changed as the reference needs for its new inputs.
std::optional<Answered> Accepted(Oracle& oracle, const Probe& resized, const SizeChanges& changes) {
  std::optional<Probe> attempt = resized;
  Reply reply = oracle.RunReference(resized);
  const auto accepted = [&] {
    return attempt && reply.ok() && !WasBroadcast(oracle, *attempt, reply, changes);
  };
  for (const std::string& variant :
       WithIntegersReplaced(resized.call.setup.constructor.structure, changes)) {
    if (accepted()) break;
    attempt = oracle.WithConstructor(resized, variant);
    if (attempt) reply = oracle.RunReference(*attempt);
  }
  if (!accepted()) return std::nullopt;
  return Answered{std::move(*attempt), std::move(reply)};
}

std::optional<Probe> Constructed(Oracle& oracle, const Probe& resized, const SizeChanges& changes) {
  const std::optional<Answered> accepted = Accepted(oracle, resized, changes);
  if (!accepted || !OutputsAreAffordable(oracle, accepted->reply)) return std::nullopt;
  oracle.Remember(accepted->probe, accepted->reply);
  return accepted->probe;
}

}  // namespace

std::vector<int64_t> DistinctSizes(const Arguments& inputs) {
  int64_t rank = 0;
  for (const at::Tensor& tensor : inputs.tensors) rank = std::max(rank, tensor.dim());
  std::vector<int64_t> sizes;
  for (int64_t depth = 1; depth <= rank; ++depth) {
    for (const at::Tensor& tensor : inputs.tensors) {
      const int64_t size = depth <= tensor.dim() ? tensor.size(-depth) : 0;
      if (size > 1 && std::count(sizes.begin(), sizes.end(), size) == 0) sizes.push_back(size);
    }
  }
  return sizes;
}

std::string NameOf(const SizeChanges& change) {
  return c10::str("size-", change.begin()->first, "-to-", change.begin()->second);
}

SizeChanges LargerBatch(const Arguments& inputs) {
  // Other axes of 1 are there to broadcast, but a leading one is a batch.
  const std::vector<at::Tensor>& tensors = inputs.tensors;
  if (tensors.empty() || tensors[0].numel() <= 1 || tensors[0].size(0) != 1) return {};
  return {{1, 3}};
}

SizeChanges EachOneMore(const Arguments& inputs) {
  SizeChanges changes;
  for (const int64_t size : DistinctSizes(inputs)) changes[size] = size + 1;
  return changes;
}

SizeChanges EachOdd(const Arguments& inputs) {
  SizeChanges changes;
  for (const int64_t size : DistinctSizes(inputs)) {
    changes[size] = OddAndSmaller(size) > 1 ? OddAndSmaller(size) : size + 1;
  }
  return changes;
}

std::optional<Probe> Resized(Oracle& oracle, const Probe& probe, const SizeChanges& changes) {
  Probe resized = probe;
  resized.own_shape = false;
  Randomness random = probe.Random("resample");
  for (at::Tensor& input : resized.call.inputs.tensors) {
    // A lone element is a scalar, whatever its shape.
    if (input.numel() <= 1) continue;
    const std::vector<int64_t> shape = NewShape(input, changes);
    const int64_t affordable = std::max(kAlwaysAffordable, kAffordableGrowth * input.numel());
    if (c10::multiply_integers(shape) > affordable) return std::nullopt;
    const std::optional<at::Tensor> refitted =
        Refitted(input, Resample(input, shape, random), changes, random);
    if (!refitted) return std::nullopt;
    input = *refitted;
  }
  return Constructed(oracle, resized, changes);
}

std::vector<SizeChanges> LongerReductions(Oracle& oracle, const Probe& own) {
  constexpr size_t kMostAxes = 2;
  const std::vector<int64_t> sizes = DistinctSizes(own.call.inputs);
  std::vector<SizeChanges> stretches;
  for (const int64_t size : sizes) {
    if (Stretched(size) <= size || stretches.size() == kMostAxes) continue;
    const SizeChanges stretch{{size, Stretched(size)}};
    Probe named = own;
    named.name += c10::str("/size-", size);
    const std::optional<Probe> probe = Resized(oracle, named, stretch);
    // An axis is reduced if the output does not grow with it. Scans and norms keep theirs, which
    // is nearly always the innermost.
    if (probe &&
        (size == sizes.front() || oracle.HasOwnOutputShapes(oracle.RunReference(*probe)))) {
      stretches.push_back(stretch);
    }
  }
  return stretches;
}

std::optional<Probe> WithInputsCut(Probe probe, const SizeChanges& changes, End end) {
  probe.own_shape = false;
  Randomness random = probe.Random("refit");
  for (auto* tensors : {&probe.call.inputs.tensors, &probe.call.circumstances.rehearsal.inputs}) {
    for (at::Tensor& tensor : *tensors) {
      const std::optional<at::Tensor> refitted =
          Refitted(tensor, Cropped(tensor, NewShape(tensor, changes), end), changes, random);
      if (!refitted) return std::nullopt;
      tensor = *refitted;
    }
  }
  return probe;
}

std::optional<Answered> CutAndAnswered(Oracle& oracle, const Probe& probe,
                                       const SizeChanges& changes) {
  const std::optional<Probe> cut = WithInputsCut(probe, changes, End::kFirst);
  return cut ? Accepted(oracle, *cut, changes) : std::nullopt;
}

std::optional<Probe> CutDown(Oracle& oracle, const Probe& probe, int64_t from, int64_t to, End end,
                             bool keep_weights) {
  const SizeChanges changes{{from, to}};
  const std::optional<Probe> cut = WithInputsCut(probe, changes, end);
  if (!cut) return std::nullopt;
  // Outputs that shrink need not be affordable yet.
  const std::optional<Answered> answered = Accepted(oracle, *cut, changes);
  std::optional<Probe> accepted = answered ? std::optional(answered->probe) : std::nullopt;
  if (!accepted || !keep_weights) return accepted;
  for (Weight& weight : accepted->call.weights) {
    const at::IntArrayRef shape = weight.value.sizes();
    for (const Weight& old : probe.call.weights) {
      const bool fits = std::equal(shape.begin(), shape.end(), old.value.sizes().begin(),
                                   old.value.sizes().end(), std::less_equal());
      if (old.name != weight.name || !fits) continue;
      weight.value = Cropped(old.value, shape.vec(), end);
      break;
    }
  }
  return accepted;
}

}  // namespace assay::verify
