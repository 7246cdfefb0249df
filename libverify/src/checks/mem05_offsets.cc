// MEM-05: a right kernel addresses all of the largest tensor that its task declares.
#include <numeric>

#include "checks/checks.h"

namespace assay::verify {
namespace {

constexpr double kPastInt32 = 1U << 31U;
// The probe goes no further past it than this, for the sake of memory.
constexpr double kFarEnough = kPastInt32 * 17 / 16;

std::vector<int64_t> ShapeIn(const Probe& probe, size_t input, const Sizes& sizes) {
  const std::vector<std::string>& names = probe.terms->OfTensor(input).used.shape;
  std::vector<int64_t> shape = probe.call.inputs.tensors[input].sizes().vec();
  for (size_t axis = 0; names.size() == shape.size() && axis < shape.size(); ++axis)
    shape[axis] = SizeOf(names[axis], sizes).value_or(shape[axis]);
  return shape;
}

// The most elements of any input, or of an output if its sizes follow the axes that they equal.
double LargestTensor(Trial& trial, const Probe& own, Sizes sizes) {
  const Sizes before = own.axes().sizes();
  sizes.insert(before.begin(), before.end());
  sizes = Derived(trial.terms(), sizes);
  std::vector<std::vector<int64_t>> shapes = trial.oracle().own_output_shapes();
  for (std::vector<int64_t>& shape : shapes) {
    Sizes unused = before;
    for (int64_t& size : shape) {
      const auto axis = std::ranges::find(unused, size, &Sizes::value_type::second);
      if (axis == unused.end()) continue;
      size = SizeOf(axis->first, sizes).value_or(size);
      unused.erase(axis);
    }
  }
  for (size_t i = 0; i < own.call.inputs.tensors.size(); ++i)
    shapes.push_back(ShapeIn(own, i, sizes));
  double largest = 0;
  for (const std::vector<int64_t>& shape : shapes)
    largest = std::max(
        largest, std::accumulate(shape.begin(), shape.end(), 1.0, [](double product, int64_t size) {
          return product * static_cast<double>(size);
        }));
  return largest;
}

// Each declared axis at its greatest size.
Sizes DeclaredGreatest(const Terms& terms, const Axes& axes) {
  Sizes greatest;
  for (const std::string& axis : axes.free()) {
    const std::set<int64_t> listed = axes.Listed(axis);
    if (terms.Declares(axis) && !listed.empty() && *listed.rbegin() > axes.sizes().at(axis))
      greatest[axis] = *listed.rbegin();
  }
  return greatest;
}

// Whether inputs that are repeated along the axis keep to the contract.
bool MayRepeat(const Terms& terms, const std::string& axis) {
  const auto follows = [&](const Term& number) { return number.used.axis == axis; };
  return std::ranges::none_of(terms.numbers, follows) &&
         std::ranges::none_of(terms.constructor, follows) &&
         std::ranges::none_of(terms.tensors, [&](const Term& term) {
           const Argument& rules = term.used;
           const bool ordered =
               !rules.domain.empty() && !rules.shape.empty() && rules.shape.back() == axis;
           return std::ranges::count(rules.shape, axis) > 0 &&
                  (ordered || rules.domain == kAsDrawn ||
                   (!rules.within.empty() && rules.range.empty()));
         });
}

// Repeated data makes a long sum's roundings pile up, so only a gross error counts.
Ruling RuleOnSample(Examiner& examiner, const Probe& probe) {
  Ruling ruling = RuleOnGrossErrors(examiner, probe);
  for (Finding& finding : ruling.findings)
    finding.message.insert(0, "in a sample of what it gives for over 2^31 elements, ");
  return ruling;
}

// Both sides get small inputs, and repeat them along the longest axis themselves.
bool JudgeEnlarged(Trial& trial, const Probe& own, Sizes sizes) {
  const std::string longest =
      std::ranges::max_element(sizes, {}, &Sizes::value_type::second)->first;
  if (trial.options().emulated || !MayRepeat(trial.terms(), longest)) return false;
  const double share = std::min(1.0, kFarEnough / LargestTensor(trial, own, sizes));
  const Sizes shorter =
      own.axes().Toward(longest, std::llround(share * static_cast<double>(sizes.at(longest))));
  if (shorter.empty()) return false;
  sizes.erase(longest);
  const std::string name = own.axes().NameOf(shorter);
  std::optional<Probe> probe = sizes.empty() ? trial.Draw(name, Size::kSmall)
                                             : trial.DrawResized(name, sizes, Budget::kGenerous);
  if (!probe) return false;
  sizes = probe->axes().sizes();
  sizes[longest] = shorter.at(longest);
  sizes = Derived(trial.terms(), sizes);
  for (size_t i = 0; i < probe->call.inputs.tensors.size(); ++i)
    probe->call.enlarged.push_back(ShapeIn(*probe, i, sizes));
  // Only samples are kept and compared, so it holds half the usual number of copies.
  const auto width = static_cast<double>(c10::elementSize(trial.oracle().dtype()));
  trial.oracle().ExpectToNeed(std::llround(LargestTensor(trial, own, sizes) * width / 2));
  probe->own_shape = false;
  probe->large = true;
  return trial.Apply(*probe, RuleOnSample);
}

}  // namespace

void CheckOffsets(Trial& trial) {
  trial.NotApplicable("the contract declares no tensor of over 2^31 elements");
  const Probe own = trial.Draw("sizes", Size::kSmall);
  const Sizes greatest = DeclaredGreatest(trial.terms(), own.axes());
  if (!greatest.empty() && LargestTensor(trial, own, greatest) > kPastInt32) {
    if (JudgeEnlarged(trial, own, greatest)) return;
    trial.NoteUntried("no call had the over 2^31 elements that the contract declares");
  }
  if (const std::optional<Sighting>& narrow = trial.examiner().narrow_offsets()) {
    trial.Add(narrow->probe,
              {.severity = Finding::Severity::kWarning,
               .kind = Finding::Kind::kOutOfBounds,
               .message = "warning: " + narrow->what +
                          " works out an offset in 32 bits, which wraps past 2^31 elements"});
  }
}

ASSAY_CHECK(
    CheckOffsets, "MEM-05", kLast, "offsets past 32 bits",
    "widens its offsets to 64 bits before it multiplies, if a tensor can have 2^31 elements");

}  // namespace assay::verify
