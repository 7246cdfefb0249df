// LAY-01: a right kernel honours the strides and offsets of its inputs.
#include <numeric>

#include "checks/checks.h"
#include "contract/domain.h"
#include "trial/circumstances.h"

namespace assay::verify {
namespace {

// With more inputs than this, the rest are laid out anew only together.
constexpr size_t kMostInputsAlone = 4;

// The axes, outermost in memory first.
using AxisOrder = std::vector<int64_t>;

AxisOrder UsualOrder(const at::Tensor& tensor) {
  AxisOrder order(tensor.dim());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// The innermost axis takes steps of `step`, and is followed by `padding` unused elements.
Placement InOrder(const at::Tensor& tensor, const AxisOrder& order, int64_t step = 1,
                  int64_t padding = 0) {
  Placement placement{std::vector<int64_t>(order.size())};
  for (size_t place = order.size(); place-- > 0;) {
    placement.strides[order[place]] = step;
    step = step * tensor.size(order[place]) + std::exchange(padding, 0);
  }
  return placement;
}

Placement Contiguous(const at::Tensor& tensor) { return InOrder(tensor, UsualOrder(tensor)); }

// Swaps the two innermost axes that have more than one element.
Placement Transposed(const at::Tensor& tensor) {
  AxisOrder order = UsualOrder(tensor);
  const auto real = std::stable_partition(order.begin(), order.end(),
                                          [&](int64_t axis) { return tensor.size(axis) == 1; });
  if (order.end() - real < 2) return {};
  std::iter_swap(order.end() - 1, order.end() - 2);
  return InOrder(tensor, order);
}

// Of three axes, the outer two are swapped, as between batch-first and time-first.
Placement ChannelsLast(const at::Tensor& tensor) {
  AxisOrder order = UsualOrder(tensor);
  if (order.size() < 3) return {};
  if (order.size() == 3) return InOrder(tensor, {1, 0, 2});
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return InOrder(tensor, order);
}

Placement EveryOther(const at::Tensor& tensor) { return InOrder(tensor, UsualOrder(tensor), 2); }

Placement PaddedRows(const at::Tensor& tensor) {
  constexpr int64_t kAlignedPadding = 16;
  return InOrder(tensor, UsualOrder(tensor), 1, kAlignedPadding);
}

// Repeats one slice along the outermost axis that has several. Integers may have to be distinct.
Placement Expanded(const at::Tensor& tensor) {
  const auto* outer = std::find_if(tensor.sizes().begin(), tensor.sizes().end(),
                                   [](int64_t size) { return size > 1; });
  if (!IsVariable(tensor) || outer == tensor.sizes().end()) return {};
  Placement placement = Contiguous(tensor);
  placement.strides[outer - tensor.sizes().begin()] = 0;
  return placement;
}

Placement Unaligned(const at::Tensor& tensor) { return {Contiguous(tensor).strides, 1}; }

struct Layout {
  const char* name;
  Placement (*place)(const at::Tensor&);
  // Kernels often take one input's strides for all.
  bool each_alone = false;
};

// A misaligned load loses the context, which ends the check, so that comes last.
constexpr std::array kLayouts{
    Layout{"contiguous", Contiguous},        Layout{"transposed", Transposed, true},
    Layout{"axes-reordered", ChannelsLast},  Layout{"every-other-element", EveryOther},
    Layout{"padded-rows", PaddedRows, true}, Layout{"expanded", Expanded, true},
    Layout{"unaligned", Unaligned},
};

bool IsNewTo(const at::Tensor& tensor, const Placement& placement) {
  if (placement.strides.empty() || tensor.numel() == 0) return false;
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    if (tensor.size(axis) > 1 && placement.strides[axis] != tensor.stride(axis)) return true;
  }
  return placement.offset != 0;
}

// The values that the tensor has once it is placed.
at::Tensor AsPlaced(const at::Tensor& tensor, const Placement& placement) {
  const auto zero = std::find(placement.strides.begin(), placement.strides.end(), 0);
  if (zero == placement.strides.end()) return tensor;
  return at::zeros_like(tensor).copy_(tensor.narrow(zero - placement.strides.begin(), 0, 1));
}

// Lays out one input, or all. Absent if that changes nothing.
std::optional<Probe> LaidOut(Probe probe, const Layout& layout, std::optional<size_t> only) {
  std::vector<at::Tensor>& inputs = probe.call.inputs.tensors;
  std::vector<Placement> placements(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Placement placement = layout.place(inputs[i]);
    const Term& term = probe.terms->OfTensor(i);
    if (only.value_or(i) != i || term.used.layout != "any" || !IsNewTo(inputs[i], placement))
      continue;
    const at::Tensor values = AsPlaced(inputs[i], placement);
    if (!values.is_same(inputs[i]) && (!term.MayVary() || !Holds(term.used, {}, values))) continue;
    probe.beyond_declared |= term.declared.layout.empty();
    inputs[i] = values;
    placements[i] = placement;
    probe.call.circumstances.placements = placements;
  }
  return probe.call.circumstances.IsPlain() ? std::nullopt : std::optional(probe);
}

void TryLayout(Trial& trial, const Probe& own, const Layout& layout, std::optional<size_t> only) {
  if (!LaidOut(own, layout, only)) return;
  const std::string name = only ? c10::str(layout.name, "-input-", *only) : layout.name;
  trial.Apply(trial.Draw(name), [&layout, only](Examiner& examiner, const Probe& plain) {
    const std::optional<Probe> probe = LaidOut(plain, layout, only);
    if (!probe) return Ruling{};
    return RuleOnCircumstances(examiner, *probe, Finding::Kind::kLayout, "only in this layout");
  });
}

}  // namespace

void CheckLayouts(Trial& trial) {
  if (std::ranges::none_of(trial.terms().tensors,
                           [](const Term& term) { return term.used.layout == "any"; }))
    return trial.NotApplicable("the contract allows no other layout");
  const Probe own = trial.Draw("own-draw");
  const size_t inputs = own.call.inputs.tensors.size();
  for (const Layout& layout : kLayouts) {
    TryLayout(trial, own, layout, std::nullopt);
    if (!layout.each_alone || inputs < 2) continue;
    for (size_t input = 0; input < std::min(inputs, kMostInputsAlone); ++input) {
      TryLayout(trial, own, layout, input);
    }
  }
}

ASSAY_CHECK(CheckLayouts, "LAY-01", 8, "strides and offsets",
            "gives the same result for transposed, sliced, expanded or unaligned inputs");

}  // namespace assay::verify
