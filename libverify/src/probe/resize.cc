#include "probe/resize.h"

#include <bit>
#include <numeric>

#include "contract/domain.h"
#include "contract/integer_inputs.h"

namespace assay::verify {
namespace {

using Shape = std::vector<int64_t>;

// An input may grow to this many elements, or by this factor if that is more.
constexpr double kAlwaysAffordable = 1 << 21;
constexpr double kAffordableGrowth = 4;
// Comparing takes several fp64 copies of the outputs, so large ones may grow only by a quarter.
constexpr int64_t kAffordableOutput = int64_t{1} << 26;
// For Budget::kGenerous. An interpreter is some hundreds of times as slow.
constexpr double kGenerousOnACard = 1 << 29;
constexpr double kGenerousWhenEmulated = 1 << 22;

bool OutputsAreAffordable(const Oracle& oracle, const Reply& reply) {
  int64_t own = 0;
  for (const Shape& shape : oracle.own_output_shapes()) own += c10::multiply_integers(shape);
  return ElementsOf({}, reply) <= std::max(kAffordableOutput, own + own / 4);
}

bool IsAffordable(const Oracle& oracle, const at::Tensor& input, const Shape& shape,
                  Budget budget) {
  double most = kAlwaysAffordable;
  if (budget == Budget::kGenerous)
    most = oracle.options().emulated ? kGenerousWhenEmulated : kGenerousOnACard;
  double elements = 1;
  for (const int64_t size : shape) elements *= static_cast<double>(size);
  return elements <= std::max(most, kAffordableGrowth * static_cast<double>(input.numel()));
}

Shape ShapeAt(const Term& term, const at::Tensor& input, const Sizes& sizes) {
  Shape shape = input.sizes().vec();
  for (size_t axis = 0; shape.size() == term.used.shape.size() && axis < shape.size(); ++axis) {
    if (sizes.contains(term.used.shape[axis])) shape[axis] = sizes.at(term.used.shape[axis]);
  }
  return shape;
}

bool FitsIn(at::IntArrayRef shape, const at::Tensor& tensor) {
  return std::ranges::equal(shape, tensor.sizes(), std::less_equal());
}

at::Tensor Taken(const at::Tensor& tensor, at::IntArrayRef shape, Data data, Randomness& random) {
  if (shape == tensor.sizes()) return tensor;
  if (data == Data::kResampled) {
    const at::Tensor picks = random.Indices({c10::multiply_integers(shape)}, tensor.numel());
    // PyTorch cannot index the rarer dtypes, but it can their bits.
    constexpr std::array kOfWidth{at::kChar, at::kShort, at::kInt, at::kLong};
    const at::Tensor bits = tensor.is_complex()
                                ? tensor
                                : tensor.view(kOfWidth.at(std::bit_width(tensor.itemsize()) - 1));
    return bits.flatten().index_select(0, picks).reshape(shape).view(tensor.scalar_type());
  }
  at::Tensor part = tensor;
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    part =
        part.narrow(axis, data == Data::kFirst ? 0 : tensor.size(axis) - shape[axis], shape[axis]);
  }
  return part.clone();
}

// With its axes in the order in memory that they have in `drawn`.
at::Tensor LaidOutLike(const at::Tensor& drawn, const at::Tensor& values) {
  Shape order(drawn.dim());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return drawn.stride(axis); });
  Shape back(order.size());
  for (int64_t place = 0; place < std::ssize(order); ++place) back[order[place]] = place;
  return values.permute(order).contiguous().permute(back);
}

// How each axis changes that the tensor's integers must stay inside.
SizeChanges BoundsChanged(const Argument& rules, const Sizes& before, const Sizes& after) {
  SizeChanges changes;
  std::vector<std::string> axes = rules.within;
  axes.insert(axes.end(), {rules.index_into, rules.length_of});
  for (const std::string& axis : axes) {
    if (!before.contains(axis) || before.at(axis) == after.at(axis)) continue;
    int64_t& size = changes.emplace(before.at(axis), after.at(axis)).first->second;
    size = std::min(size, after.at(axis));
  }
  return changes;
}

// Lengths and indices keep reaching the end of an axis that grows.
at::Tensor Reaching(const at::Tensor& values, const Argument& rules, const Sizes& before,
                    const Sizes& after) {
  const std::string& axis = rules.length_of.empty() ? rules.index_into : rules.length_of;
  if (!before.contains(axis) || after.at(axis) <= before.at(axis) || before.at(axis) == 0)
    return values;
  const int64_t one_past = rules.length_of.empty() ? 1 : 0;
  const at::Tensor wide = values.to(at::kLong);
  const at::Tensor spread =
      ((wide + one_past) * after.at(axis)).div(before.at(axis), "floor") - one_past;
  const bool has_grown = Any(wide + one_past > before.at(axis));
  return has_grown ? values : at::where(wide < 0, wide, spread).to(values.dtype());
}

bool Refill(std::vector<at::Tensor>& tensors, const Probe& probe, const Sizes& before,
            const Sizes& after, Data data) {
  Randomness random = probe.Random("resample");
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Term& term = probe.terms->OfTensor(i);
    const Shape shape = ShapeAt(term, tensors[i], after);
    const SizeChanges bounds = BoundsChanged(term.used, before, after);
    if (tensors[i].sizes().equals(shape) && bounds.empty()) continue;
    const bool can_be_taken =
        data == Data::kResampled ? tensors[i].numel() > 0 : FitsIn(shape, tensors[i]);
    if (!can_be_taken || term.used.domain == kAsDrawn) return false;
    const std::optional<at::Tensor> refitted =
        Refitted(tensors[i], Taken(tensors[i], shape, data, random), bounds, random);
    if (!refitted) return false;
    // A range that comes with `within` is that at the task's own sizes.
    const bool conforms =
        term.MayVary() && (term.used.within.empty() || term.used.range.empty() ||
                           (!term.declared.range.empty() && term.declared.within.empty()));
    const at::Tensor values =
        conforms ? Conformed(term.used, after, Reaching(*refitted, term.used, before, after))
                 : *refitted;
    const bool keeps_layout = term.used.layout == kAsDrawn;
    if (MayClash(term.used) && !Holds(term.used, after, values)) return false;
    if (keeps_layout && !tensors[i].is_non_overlapping_and_dense()) return false;
    tensors[i] = keeps_layout ? LaidOutLike(tensors[i], values) : values;
  }
  return true;
}

void FollowAxes(Arguments& arguments, const std::vector<Term>& numbers, const Sizes& sizes) {
  for (const Term& term : numbers) {
    if (sizes.contains(term.used.axis))
      SetNumber(arguments, term.leaf, static_cast<double>(sizes.at(term.used.axis)));
  }
}

bool IsAllowed(const Terms& terms, const Sizes& sizes) {
  return std::ranges::all_of(terms.used.axes, [&](const auto& axis) {
    return sizes.contains(axis.first) && KeyAgainst(axis.second, sizes.at(axis.first)) == nullptr;
  });
}

}  // namespace

std::optional<Probe> WithInputsAt(Oracle& oracle, Probe probe, const Sizes& changes, Data data,
                                  Budget budget) {
  const Terms& terms = *probe.terms;
  const Sizes before = probe.axes().sizes();
  Sizes after = changes;
  after.insert(before.begin(), before.end());
  after = Derived(terms, after);
  if (!IsAllowed(terms, after)) return std::nullopt;
  std::vector<at::Tensor>& inputs = probe.call.inputs.tensors;
  int64_t bytes = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape shape = ShapeAt(terms.OfTensor(i), inputs[i], after);
    if (!IsAffordable(oracle, inputs[i], shape, budget)) return std::nullopt;
    bytes += c10::multiply_integers(shape) * inputs[i].element_size();
  }
  if (budget == Budget::kGenerous) oracle.ExpectToNeed(bytes);
  probe.own_shape = false;
  for (const auto& change : changes) probe.beyond_declared |= !terms.Declares(change.first);

  std::vector<at::Tensor>& rehearsed = probe.call.circumstances.rehearsal.inputs;
  if (terms.task.draw_at &&
      (data == Data::kResampled || !std::ranges::all_of(terms.tensors, &Term::MayVary))) {
    return rehearsed.empty() ? oracle.DrawnAt(probe, after) : std::nullopt;
  }
  if (!Refill(inputs, probe, before, after, data) || !Refill(rehearsed, probe, before, after, data))
    return std::nullopt;
  FollowAxes(probe.call.inputs, terms.numbers, after);
  FollowAxes(probe.call.setup.constructor, terms.constructor, after);
  return probe;
}

std::optional<Answered> AnsweredAt(Oracle& oracle, const Probe& probe, const Sizes& changes,
                                   Data data, Budget budget) {
  std::optional<Probe> resized = WithInputsAt(oracle, probe, changes, data, budget);
  if (resized &&
      resized->call.setup.constructor.structure != probe.call.setup.constructor.structure)
    resized = oracle.WithItsModule(*resized);
  if (!resized) return std::nullopt;
  Reply reply = oracle.RunReference(*resized);
  if (!reply.ok()) return std::nullopt;
  return Answered{std::move(*resized), std::move(reply)};
}

std::optional<Probe> Resized(Oracle& oracle, const Probe& probe, const Sizes& changes,
                             Budget budget) {
  std::optional<Answered> answered = AnsweredAt(oracle, probe, changes, Data::kResampled, budget);
  if (!answered || (budget == Budget::kUsual && !OutputsAreAffordable(oracle, answered->reply)))
    return std::nullopt;
  if (budget == Budget::kGenerous)
    answered->probe.large =
        ElementsOf(answered->probe, answered->reply) > oracle.options().large_task_elements;
  oracle.Remember(answered->probe, answered->reply);
  return answered->probe;
}

std::optional<Probe> CutDown(Oracle& oracle, const Probe& probe, const Sizes& changes, Data end,
                             bool keep_weights) {
  std::optional<Answered> answered = AnsweredAt(oracle, probe, changes, end);
  if (!answered) return std::nullopt;
  Randomness unused = probe.Random("");
  for (Weight& weight : answered->probe.call.weights) {
    const auto old = std::ranges::find(probe.call.weights, weight.name, &Weight::name);
    if (keep_weights && old != probe.call.weights.end() && FitsIn(weight.value.sizes(), old->value))
      weight.value = Taken(old->value, weight.value.sizes(), end, unused);
  }
  return answered->probe;
}

Sizes FarLonger(const Probe& own) {
  const Axes axes = own.axes();
  // Further, a tile of several such rows would take minutes to compile.
  constexpr int64_t kPastUsualBlocks = 1031;
  if (axes.free().empty() || !axes.IsInnermost(axes.free().front())) return {};
  const std::string& axis = axes.free().front();
  const int64_t size = axes.sizes().at(axis);
  // A lone operand has no matrix product, whose tiles would take too long to compile.
  const std::vector<at::Tensor>& inputs = own.call.inputs.tensors;
  const bool lone = inputs.size() == 1 && own.call.weights.empty() && inputs[0].dim() <= 2;
  const int64_t length = std::max(Stretched(size) - 1, lone ? kPastUsualBlocks : 0);
  return length > 2 * size ? axes.Toward(axis, length) : Sizes{};
}

std::vector<Sizes> LongerReductions(Oracle& oracle, const Probe& own) {
  constexpr size_t kMostAxes = 2;
  const Axes axes = own.axes();
  std::vector<Sizes> stretches;
  for (const std::string& axis : axes.free()) {
    const Sizes stretch = axes.Toward(axis, Stretched(axes.sizes().at(axis)));
    if (stretch.empty() || axes.IsWidth(axis) || stretches.size() == kMostAxes) continue;
    Probe named = own;
    named.name += "/" + axes.NameOf(stretch);
    const std::optional<Probe> probe = Resized(oracle, named, stretch);
    // An axis is reduced if the output does not grow with it. Scans and norms keep theirs, which
    // is nearly always the innermost.
    const bool innermost = axis == axes.free().front() && axes.IsInnermost(axis);
    if (probe && (innermost || oracle.HasOwnOutputShapes(oracle.RunReference(*probe))))
      stretches.push_back(stretch);
  }
  return stretches;
}

int64_t ElementsOf(const Probe& probe, const Reply& reply) {
  int64_t elements = 0;
  for (const at::Tensor& input : probe.call.inputs.tensors) elements += input.numel();
  for (const Weight& weight : probe.call.weights) elements += weight.value.numel();
  for (const Output& output : reply.outputs) elements += output.value.numel();
  return elements;
}

}  // namespace assay::verify
