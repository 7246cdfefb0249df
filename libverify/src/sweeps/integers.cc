#include "contract/domain.h"
#include "sweeps/sweeps.h"
#include "trial/circumstances.h"

namespace assay::verify {
namespace {

// How far each element lies from an input's least value to its greatest.
struct Spread {
  const char* name;
  at::Tensor (*shares)(const at::Tensor& like, Randomness& random);
  // Added to an integer, as far as its bounds allow.
  double step = 0;
};

constexpr std::array kSpreads{
    Spread{"all-least", [](const at::Tensor& x, Randomness&) { return at::zeros_like(x); }},
    Spread{"all-next-to-least", [](const at::Tensor& x, Randomness&) { return at::zeros_like(x); },
           1},
    Spread{"all-greatest", [](const at::Tensor& x, Randomness&) { return at::full_like(x, 1); }},
    Spread{
        "least-or-greatest",
        [](const at::Tensor& x, Randomness& random) { return (random.Signs(x.sizes()) + 1) / 2; }},
    Spread{"whole-range",
           [](const at::Tensor& x, Randomness& random) { return random.Uniform(x.sizes(), 0, 1); }},
};

// Gives an input's new values, or nothing to leave it.
using Redraw = std::function<std::optional<at::Tensor>(const Term&, const at::Tensor&)>;

// Absent if no input changes.
std::optional<Probe> Redrawn(Probe probe, const Redraw& redraw) {
  bool changed = false;
  for (size_t i = 0; i < probe.call.inputs.tensors.size(); ++i) {
    const at::Tensor input = probe.call.inputs.tensors[i];
    const Term& term = probe.terms->OfTensor(i);
    const auto values = term.MayVary() && input.numel() > 0 ? redraw(term, input) : std::nullopt;
    if (!values) continue;
    changed = true;
    const Argument& declared = term.declared;
    probe.beyond_declared |=
        !BoundsOf(declared, probe.terms->own) && declared.domain.empty() && !declared.ignore;
    SetInput(probe, i, *values);
  }
  return changed ? std::optional(probe) : std::nullopt;
}

// On a side without a bound, values stay as they are drawn.
std::optional<Probe> AcrossBounds(const Probe& probe, const Spread& spread) {
  Randomness random = probe.Random("values");
  return Redrawn(
      probe, [&](const Term& term, const at::Tensor& input) -> std::optional<at::Tensor> {
        const auto bounds = BoundsOf(term.used, probe.axes().sizes());
        if (!bounds || term.overwrites || (!IsVariable(input) && !IsInteger(input)))
          return std::nullopt;
        return Transformed(input, [&](const at::Tensor& x) {
          const at::Tensor share = spread.shares(x, random);
          const at::Tensor least = std::isinf(bounds->first) ? x : at::full_like(x, bounds->first);
          const at::Tensor greatest =
              std::isinf(bounds->second) ? x : at::full_like(x, bounds->second);
          const at::Tensor values = least * (1 - share) + greatest * share;
          return IsVariable(input) ? values : (values.round() + spread.step).minimum(greatest);
        });
      });
}

std::optional<at::Tensor> EveryOtherIgnored(const Term& term, const at::Tensor& input) {
  if (!term.used.ignore || !IsInteger(input)) return std::nullopt;
  const at::Tensor flat = input.flatten().clone();
  flat.slice(0, 1, std::nullopt, 2).fill_(*term.used.ignore);
  return at::zeros_like(input).copy_(flat.view(input.sizes()));
}

// The last group gets all that the others had, or every row is like the first.
std::optional<at::Tensor> AllInOneGroup(const Term& term, const at::Tensor& input) {
  if (!IsInteger(input) || input.dim() == 0 || term.overwrites) return std::nullopt;
  at::Tensor values = input.clone();
  if (term.used.domain == "rows") return values.copy_(input[0]);
  if (term.used.domain != "offsets" && term.used.domain != "counts") return std::nullopt;
  const bool counts = term.used.domain == "counts";
  values.slice(0, 0, -1).copy_(counts ? at::zeros_like(input[0]) : input[0]);
  if (counts) values[-1].copy_(input.sum(0));
  return values;
}

bool IsBoolean(const at::Tensor& input) { return input.scalar_type() == at::kBool; }

// The first row of each mask that the task draws at random. One that is always the same, such as a
// causal one, may be written into the kernel.
std::optional<Probe> WithEvenRow(Trial& trial, bool value) {
  const Probe probe = trial.Draw(value ? "a-row-all-true" : "a-row-all-false");
  const Probe other = trial.Draw("other-masks");
  return Redrawn(probe,
                 [&](const Term& term, const at::Tensor& input) -> std::optional<at::Tensor> {
                   const std::vector<at::Tensor>& others = other.call.inputs.tensors;
                   if (!IsBoolean(input) || term.leaf.index >= others.size() ||
                       input.equal(others[term.leaf.index]))
                     return std::nullopt;
                   at::Tensor mask = input.clone();
                   at::Tensor row = mask;
                   while (row.dim() > 1) row = row[0];
                   row.fill_(value);
                   return mask;
                 });
}

}  // namespace

void SweepCorners(Trial& trial, const Rule& rule, const std::string& prefix) {
  const auto apply = [&](std::optional<Probe> probe) {
    if (!probe) return;
    probe->name.insert(probe->name.find('/') + 1, prefix);
    trial.Apply(*probe, WhereDefined(rule));
  };
  const Probe own = trial.Draw("inputs");
  if (std::ranges::any_of(own.call.inputs.tensors, IsBoolean)) apply(WithEvenRow(trial, false));
  if (std::ranges::none_of(own.call.inputs.tensors, IsInteger)) return;
  const auto draw = [&, odd = trial.AxesToChange().Each(Odd)](const std::string& name) {
    // A range that was inferred holds only at the task's own sizes.
    const bool may_stray = std::ranges::any_of(trial.terms().tensors, [](const Term& term) {
      return !term.used.within.empty() && (!term.used.range.empty() || !term.used.domain.empty());
    });
    const std::optional<Probe> probe = may_stray ? std::nullopt : trial.DrawResized(name, odd);
    return probe ? *probe : trial.Draw(name);
  };
  for (const Spread& spread : {kSpreads[0], kSpreads[2]})
    apply(AcrossBounds(draw(spread.name), spread));
  apply(Redrawn(draw("half-ignored"), EveryOtherIgnored));
  apply(Redrawn(draw("all-in-one-group"), AllInOneGroup));
}

void SweepIntegers(Trial& trial) {
  const auto any_has = [&](const auto& test) {
    return std::ranges::any_of(trial.terms().tensors, test, &Term::used);
  };
  const auto judge = [&](const std::optional<Probe>& probe) {
    if (probe)
      trial.Apply(*probe, probe->beyond_declared ? WhereDefined() : ErrorRule(Aspect::kEverything));
  };
  if (any_has(
          [&](const Argument& rules) { return BoundsOf(rules, trial.terms().own).has_value(); })) {
    for (const Spread& spread : kSpreads)
      judge(AcrossBounds(trial.DrawInFull(spread.name), spread));
  }
  if (any_has([](const Argument& rules) { return rules.ignore.has_value(); }))
    judge(Redrawn(trial.DrawInFull("half-ignored"), EveryOtherIgnored));
  if (any_has([](const Argument& rules) { return !rules.domain.empty(); }))
    judge(Redrawn(trial.DrawInFull("all-in-one-group"), AllInOneGroup));
}

void SweepMasks(Trial& trial) {
  const Probe own = trial.DrawInFull("masks");
  if (std::ranges::none_of(own.call.inputs.tensors, IsBoolean)) return;
  // Beside floats, booleans are masks, and a kernel may rely on the task's kind of mask.
  if (own.HasVariableInput()) {
    for (const bool value : {false, true}) {
      if (const auto probe = WithEvenRow(trial, value)) trial.Apply(*probe, WhereDefined());
    }
    return;
  }
  for (const double share : {0.0, 1.0 / 64, 63.0 / 64, 1.0})
    trial.Judge(WithBooleans(trial.DrawInFull(c10::str("share-true-", share)), share));
}

}  // namespace assay::verify
