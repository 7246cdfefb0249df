#include "probe/probe.h"

#include <ATen/ops/empty_like.h>

#include <ranges>

#include "contract/domain.h"
#include "tensors/pieces.h"

namespace assay::verify {

Randomness Probe::Random(std::string_view purpose) const {
  return {DeriveSeed(seed, purpose), device};
}

bool Probe::HasVariableInput() const {
  return std::any_of(call.inputs.tensors.begin(), call.inputs.tensors.end(), IsVariable);
}

bool Probe::MayVary(size_t input) const {
  return IsVariable(call.inputs.tensors.at(input)) && terms->OfTensor(input).MayVary();
}

bool Probe::MayVaryAny() const {
  return std::ranges::any_of(std::views::iota(size_t{0}, call.inputs.tensors.size()),
                             [this](size_t input) { return MayVary(input); });
}

bool Probe::MayBeNonFinite() const {
  return std::ranges::any_of(std::views::iota(size_t{0}, call.inputs.tensors.size()),
                             [this](size_t input) { return MayBeNonFinite(input); });
}

bool Probe::MayBeNonFinite(size_t input) const {
  return MayVary(input) && terms->OfTensor(input).used.finite != true;
}

bool Probe::HasOwnLayout() const {
  return call.circumstances.placements.empty() &&
         std::all_of(call.cotangents.begin(), call.cotangents.end(),
                     [](const at::Tensor& cotangent) { return cotangent.is_contiguous(); });
}

Probe Probe::Plain() const {
  Probe plain = *this;
  plain.call.circumstances = {};
  return plain;
}

ProbeRecord Probe::Record() const {
  const std::vector<Placement>& placements = call.circumstances.placements;
  ProbeRecord record{.name = name,
                     .seed = seed,
                     .own_shape = own_shape,
                     .own_dtype = own_dtype,
                     .own_layout = HasOwnLayout(),
                     .finite = finite};
  for (const at::Tensor& input : call.inputs.tensors) {
    const Placement placement =
        placements.empty() ? Placement{} : placements.at(record.inputs.size());
    record.inputs.push_back(
        {DtypeName(input.scalar_type()),
         call.enlarged.empty() ? input.sizes().vec() : call.enlarged.at(record.inputs.size()),
         placement.strides, placement.offset});
  }
  return record;
}

bool AreSameAndPlain(const Call& left, const Call& right) {
  const auto plain = [](const Call& call) {
    return call.circumstances.IsPlain() && call.autograd == Autograd::kOff &&
           !call.reply_with_state && call.enlarged.empty() && !call.other_ties;
  };
  const auto settings = [](const Call& call) {
    return std::tie(call.setup.constructor.structure, call.setup.dtype, call.setup.seed,
                    call.setup.training, call.inputs.structure, call.random_state, call.tuning);
  };
  const auto same = [](const at::Tensor& one, const at::Tensor& two) { return one.is_same(two); };
  return plain(left) && plain(right) && settings(left) == settings(right) &&
         std::ranges::equal(left.inputs.tensors, right.inputs.tensors, same) &&
         std::ranges::equal(left.weights, right.weights, same, &Weight::value, &Weight::value);
}

std::vector<Weight> StateOf(const Probe& probe) {
  std::vector<Weight> state;
  state.reserve(probe.call.inputs.tensors.size());
  for (const at::Tensor& input : probe.call.inputs.tensors) {
    state.push_back({.name = c10::str("input ", state.size()), .value = input});
  }
  std::copy_if(probe.call.weights.begin(), probe.call.weights.end(), std::back_inserter(state),
               [](const Weight& weight) { return weight.watched; });
  return state;
}

at::Tensor Transformed(const at::Tensor& original, const Transform& transform) {
  at::Tensor result = at::empty_like(original);
  ForEachPiece({original, result}, [&](const Piece& piece) {
    piece[1].copy_(transform(piece[0].to(at::kDouble, false, /*copy=*/true)));
  });
  return result;
}

void SetInput(Probe& probe, size_t input, const at::Tensor& values) {
  const Argument& rules = probe.terms->OfTensor(input).used;
  const Sizes sizes = IsInteger(values) ? probe.axes().sizes() : Sizes();
  at::Tensor& held = probe.call.inputs.tensors.at(input);
  const at::Tensor conformed = Conformed(rules, sizes, values);
  held = MayClash(rules) && !Holds(rules, sizes, conformed) ? held.to(values.dtype()) : conformed;
}

Probe WithInputs(Probe probe, const Transform& transform) {
  return WithEachInput(std::move(probe), [&](const at::Tensor& x, int) { return transform(x); });
}

Probe WithEachInput(Probe probe,
                    const std::function<at::Tensor(const at::Tensor&, int)>& transform) {
  int place = 0;
  for (size_t i = 0; i < probe.call.inputs.tensors.size(); ++i) {
    if (!probe.MayVary(i)) continue;
    SetInput(probe, i, Transformed(probe.call.inputs.tensors[i], [&](const at::Tensor& x) {
               return transform(x, place);
             }));
    ++place;
  }
  return probe;
}

Probe WithMixedSigns(const Probe& probe, double scale) {
  Randomness random = probe.Random("values");
  return WithInputs(probe,
                    [&](const at::Tensor& x) { return scale * x * random.Signs(x.sizes()); });
}

Probe WithBooleans(Probe probe, double share) {
  Randomness random = probe.Random("booleans");
  for (size_t i = 0; i < probe.call.inputs.tensors.size(); ++i) {
    at::Tensor& input = probe.call.inputs.tensors[i];
    if (input.scalar_type() != at::kBool || !probe.terms->OfTensor(i).MayVary()) continue;
    input = at::zeros_like(input).copy_(random.Uniform(input.sizes(), 0, 1) < share);
  }
  return probe;
}

Probe WithDtype(Probe probe, at::ScalarType dtype) {
  const auto convert = [dtype](at::Tensor& tensor) {
    if (IsVariable(tensor)) tensor = tensor.to(dtype);
  };
  for (at::Tensor& input : probe.call.inputs.tensors) convert(input);
  for (at::Tensor& cotangent : probe.call.cotangents) convert(cotangent);
  for (Weight& weight : probe.call.weights) {
    if (weight.role != Weight::Role::kAttribute || dtype == at::kDouble) convert(weight.value);
  }
  probe.call.setup.dtype = dtype;
  return probe;
}

double TypicalMagnitude(const at::Tensor& values) {
  // A large tensor's first piece tells as much as the whole.
  at::Tensor sample;
  ForEachPiece({values}, [&](const Piece& piece) {
    if (!sample.defined()) sample = AsDouble(piece[0]).nan_to_num(0, 0, 0);
  });
  const double root_mean_square =
      std::sqrt(Read({(sample * sample).sum()})[0] / static_cast<double>(sample.numel()));
  return root_mean_square > 0 ? std::exp2(std::round(std::log2(root_mean_square))) : 1;
}

}  // namespace assay::verify
