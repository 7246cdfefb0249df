#include "resize.h"

#include <c10/util/accumulate.h>

#include <nlohmann/json.hpp>

namespace assay::verify {
namespace {

// An input may grow to this many elements, or by this factor if that is more.
constexpr int64_t kAlwaysAffordable = int64_t{1} << 21;
constexpr int64_t kAffordableGrowth = 4;

// Comparing takes several fp64 copies of the outputs, so large ones may grow only a little.
constexpr int64_t kAffordableOutput = int64_t{1} << 26;
constexpr double kAffordableOutputGrowth = 1.25;

bool OutputsAreAffordable(const Oracle& oracle, const Reply& reply) {
  int64_t elements = 0;
  for (const Output& output : reply.outputs) elements += output.value.numel();
  return elements <= kAffordableOutput ||
         static_cast<double>(elements) <=
             kAffordableOutputGrowth * static_cast<double>(oracle.own_output_elements());
}

// Draws from the tensor's own elements, which keeps its dtype, range and distribution.
at::Tensor Resample(const at::Tensor& tensor, at::IntArrayRef shape, const SizeChanges& changes,
                    Randomness& random) {
  at::Tensor result = tensor;
  if (shape != tensor.sizes()) {
    const at::Tensor picks = random.Indices({c10::multiply_integers(shape)}, tensor.numel());
    result = tensor.flatten().index_select(0, picks).reshape(shape);
  }
  if (!c10::isIntegralType(result.scalar_type(), /*includeBool=*/false)) return result;
  // Integers that could index a shrinking axis must stay inside it.
  for (const auto& [from, to] : changes) {
    if (to < from && !Any((result < 0) | (result >= from))) result = result.remainder(to);
  }
  return result;
}

// The constructor's arguments with one of the matching integers changed, for each in turn, and
// then with all of them changed.
std::vector<std::string> ConstructorVariants(const std::string& structure,
                                             const SizeChanges& changes) {
  const nlohmann::json original = nlohmann::json::parse(structure);
  const nlohmann::json leaves = original.flatten();
  nlohmann::json all_changed = original;
  std::vector<std::string> variants;
  for (const auto& leaf : leaves.items()) {
    if (!leaf.value().is_number_integer()) continue;
    const auto change = changes.find(leaf.value().get<int64_t>());
    if (change == changes.end()) continue;
    const nlohmann::json::json_pointer place(leaf.key());
    nlohmann::json one_changed = original;
    one_changed[place] = all_changed[place] = change->second;
    variants.push_back(one_changed.dump());
  }
  if (variants.size() > 1) variants.push_back(all_changed.dump());
  return variants;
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

std::optional<Probe> Resized(Oracle& oracle, const Probe& probe, const SizeChanges& changes) {
  Probe resized = probe;
  resized.own_shape = false;
  Randomness random = probe.Random("resample");
  for (at::Tensor& input : resized.call.inputs.tensors) {
    if (input.numel() == 0) continue;
    std::vector<int64_t> shape = input.sizes().vec();
    for (int64_t& size : shape) {
      if (const auto change = changes.find(size); change != changes.end()) size = change->second;
    }
    const int64_t affordable = std::max(kAlwaysAffordable, kAffordableGrowth * input.numel());
    if (c10::multiply_integers(shape) > affordable) return std::nullopt;
    input = Resample(input, shape, changes, random);
  }
  std::optional<Probe> attempt = resized;
  Reply reply = oracle.RunReference(resized);
  for (const std::string& variant :
       ConstructorVariants(probe.call.setup.constructor.structure, changes)) {
    if (reply.ok()) break;
    attempt = oracle.WithConstructor(resized, variant);
    if (attempt) reply = oracle.RunReference(*attempt);
  }
  return reply.ok() && OutputsAreAffordable(oracle, reply) ? attempt : std::nullopt;
}

}  // namespace assay::verify
