// PRC-02: a right kernel accumulates half inputs in fp32.
#include "checks/checks.h"

namespace assay::verify {
namespace {

// Equal terms round the same way at every step, so the errors pile up; random terms hide that.
// Any one value may happen to add exactly.
constexpr std::array kFills{0.1, 0.37, 0.83};

// Makes the products in a layer's sums equal too, and keeps the sums near the inputs' size.
Probe WithFilledMatrices(Examiner& examiner, const Probe& probe) {
  return examiner.WithWeights(probe, [](const at::Tensor& w, Weight::Role role) {
    if (role != Weight::Role::kParameter || w.squeeze().dim() < 2 || w.numel() == 0) return w;
    return at::full_like(w, 0.9 * static_cast<double>(w.size(0)) / static_cast<double>(w.numel()));
  });
}

// Each input gets its own value, or a difference of two would be zero.
Probe WithFilledInputs(const Probe& probe, double fill) {
  return WithEachInput(probe, [fill](const at::Tensor& x, int place) {
    return at::full_like(x, fill * std::pow(0.7, place));
  });
}

// A result in another dtype is PRC-01's to report.
void JudgeIn(Trial& trial, const Probe& probe, at::ScalarType dtype) {
  if (const auto converted = trial.InDtype(probe, dtype)) trial.Judge(*converted, Aspect::kValues);
}

// Holds a miss in fp16 against the accumulator only if the candidate is right on `control`, the
// same kind of probe in the task's own dtype. Otherwise the fault is another gate's.
void JudgeBeside(Trial& trial, const Probe& probe, const Probe& control) {
  const std::optional<Probe> converted = trial.InDtype(probe, at::kHalf);
  if (!converted) return;
  trial.Apply(*converted, [control](Examiner& examiner, const Probe& halved) {
    const Examination tried = examiner.Examine(halved, Aspect::kValues);
    if (!tried.comparison.finding) return AsRuling(tried);
    const Examination plain = examiner.Examine(control);
    if (plain.reply.fatal()) return Ruling{.reply = plain.reply, .as_run = control};
    return plain.comparison.counts && !plain.comparison.finding ? AsRuling(tried) : Ruling{};
  });
}

// Their squares, and sums of a few hundred of them, are beyond fp16.
Probe WithLargeValues(const Probe& probe) {
  constexpr double kMagnitude = 256;
  return WithInputs(probe,
                    [](const at::Tensor& x) { return x * (kMagnitude / TypicalMagnitude(x)); });
}

}  // namespace

void CheckAccumulator(Trial& trial) {
  Examiner& examiner = trial.examiner();
  const Probe control = trial.Draw("control");
  if (!control.MayVaryAny()) return trial.NotApplicable(kNoFloatingInput);
  if (std::ranges::none_of(trial.terms().tensors, [](const Term& term) {
        return std::ranges::any_of(
            term.used.dtypes, [](const std::string& name) { return name.ends_with("float16"); });
      })) {
    return trial.NotApplicable("the contract allows no half dtype");
  }
  const bool fill_weights =
      examiner.HasChangeableWeights(control) && trial.Passes(WithFilledMatrices(examiner, control));

  for (const at::ScalarType dtype : {at::kHalf, at::kBFloat16}) {
    for (const double fill : kFills) {
      const Probe probe =
          WithFilledInputs(trial.Draw(c10::str(DtypeName(dtype), "-filled-with-", fill)), fill);
      JudgeIn(trial, fill_weights ? WithFilledMatrices(examiner, probe) : probe, dtype);
    }
  }
  // A tiled kernel rounds once a tile, which shows only over many tiles.
  const Probe small = trial.Draw("control", Size::kSmall);
  for (const Sizes& stretch : LongerReductions(trial.oracle(), small)) {
    const auto drawn =
        trial.DrawResized("float16-filled-at-" + small.axes().NameOf(stretch), stretch);
    if (!drawn) continue;
    const Probe filled = WithFilledInputs(*drawn, kFills[1]);
    JudgeBeside(trial, fill_weights ? WithFilledMatrices(examiner, filled) : filled, *drawn);
  }
  const Probe large = WithLargeValues(trial.Draw("float16-large"));
  JudgeBeside(trial, large, large);
}

ASSAY_CHECK(CheckAccumulator, "PRC-02", kLast, "fp32 accumulation",
            "accumulates fp16 and bf16 inputs in fp32");

}  // namespace assay::verify
