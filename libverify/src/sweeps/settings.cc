#include "sweeps/sweeps.h"

namespace assay::verify {
namespace {

// Each listed value and both ends of the range, but for the task's own.
std::vector<double> OtherValues(const Term& number) {
  if (!number.MayVary() || !number.used.axis.empty()) return {};
  std::vector<double> values = number.used.values.empty() ? number.used.range : number.used.values;
  std::erase_if(values,
                [&](double value) { return value == number.leaf.number || std::isinf(value); });
  return values;
}

// One at a time, since the reference may refuse any.
void JudgeOtherValuesOf(Trial& trial, const Term& term, bool of_constructor, const Rule& rule) {
  const auto judge = [&](const auto& value, const auto& set) {
    const std::string name =
        c10::str(of_constructor ? "built-with-" : "called-with-", term.leaf.name, '-', value);
    const bool is_guess = of_constructor && term.declared == Argument{};
    std::optional<Probe> probe = is_guess ? trial.Draw(name, Size::kSmall) : trial.DrawInFull(name);
    probe->beyond_declared |= is_guess;
    set(of_constructor ? probe->call.setup.constructor : probe->call.inputs, term.leaf, value);
    if (of_constructor) probe = trial.oracle().WithItsModule(*probe);
    if ((!probe || !trial.Apply(*probe, rule)) && term.declared != Argument{})
      trial.NoteUntried(c10::str(term.leaf.name, " was not tried at ", value));
  };
  for (const double value : OtherValues(term)) judge(value, SetNumber);
  for (const std::string& choice : term.used.choices) {
    if (choice != term.leaf.text && term.MayVary()) judge(choice, SetString);
  }
}

// Fresh weights are often ones and zeros, and training changes them under a live module.
Probe WithOtherWeights(Examiner& examiner, const Probe& probe, bool flip_signs) {
  Randomness random = probe.Random("weights");
  return examiner.WithWeights(probe, [&](const at::Tensor& w, Weight::Role role) {
    // Scaling keeps a variance positive and a mask's zeros in place.
    const at::Tensor scaled = w * random.Uniform(w.sizes(), 0.5, 1.5);
    const at::Tensor changed = at::where(w.any(), scaled, random.Normal(w.sizes()) / 4);
    const bool flip = flip_signs && role == Weight::Role::kParameter;
    // A lone scalar is negated for certain.
    return flip ? (w.numel() == 1 ? -changed : changed * random.Signs(w.sizes())) : changed;
  });
}

void JudgeModes(Trial& trial, const Rule& rule) {
  for (const std::string& mode : trial.terms().used.modes) {
    Probe probe = trial.DrawInFull("in-" + mode + "-mode");
    probe.call.setup.training = mode == "train";
    probe.beyond_declared |= trial.terms().task.contract.modes.empty();
    trial.Apply(WithOtherWeights(trial.examiner(), probe, false), rule);
  }
}

}  // namespace

void SweepWeights(Trial& trial) {
  if (!trial.examiner().weight_map().spares().empty())
    trial.examiner().DisregardIdleSpares(WithMixedSigns(trial.DrawInFull("spare-weights"), 1));
  for (const bool flip_signs : {false, true}) {
    const Probe probe = trial.DrawInFull(flip_signs ? "weights-of-either-sign" : "changed-weights");
    if (!trial.examiner().HasChangeableWeights(probe)) return;
    trial.Judge(WithOtherWeights(trial.examiner(), probe, flip_signs));
  }
}

void SweepSettings(Trial& trial, const Rule& rule) {
  for (const Term& number : trial.terms().numbers) JudgeOtherValuesOf(trial, number, false, rule);
  for (const Term& number : trial.terms().constructor)
    JudgeOtherValuesOf(trial, number, true, rule);
  JudgeModes(trial, rule);
}

}  // namespace assay::verify
