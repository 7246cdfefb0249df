// CMP-01: a right kernel gives the reference's values, shapes and dtypes.
#include "checks/checks.h"
#include "contract/argument_outline.h"

namespace assay::verify {
namespace {

constexpr int kOwnDraws = 3;

// Scales are powers of two, which change no mantissa.
struct Variation {
  const char* name;
  at::Tensor (*apply)(const at::Tensor& values, Randomness& random);
};

constexpr std::array<Variation, 9> kVariations{{
    {"mixed-signs",
     [](const at::Tensor& x, Randomness& random) { return x * random.Signs(x.sizes()); }},
    {"negative", [](const at::Tensor& x, Randomness&) { return -x.abs(); }},
    {"small", [](const at::Tensor& x, Randomness&) { return x / 16; }},
    {"large", [](const at::Tensor& x, Randomness&) { return x * 16; }},
    // Past 88, where exp overflows in fp32.
    {"huge",
     [](const at::Tensor& x, Randomness& random) { return x * random.Signs(x.sizes()) * 256; }},
    // Every exp underflows, unless a true maximum is taken off first.
    {"huge-negative", [](const at::Tensor& x, Randomness&) { return -x.abs() * 256 - 128; }},
    {"wide-spread",
     [](const at::Tensor& x, Randomness& random) {
       // Made from their bits, since PyTorch compiles its exp2 when it is first used.
       constexpr int64_t kExponentOfOne = 1023;
       const at::Tensor exponents = random.Indices(x.sizes(), 17) + (kExponentOfOne - 10);
       return x * (exponents * (int64_t{1} << 52)).view(at::kDouble);
     }},
    {"half-zeros",
     [](const at::Tensor& x, Randomness& random) { return x * random.Indices(x.sizes(), 2); }},
    {"ties",
     [](const at::Tensor& x, Randomness&) {
       const double step = TypicalMagnitude(x) / 2;
       return (x / step).round() * step;
     }},
}};

// A kernel may take another path at the task's own shape, however large, than at any other.
Probe DrawInFull(Trial& trial, const std::string& name) {
  Probe probe = trial.Draw(name, Size::kFull);
  probe.call.tuning = 0;
  return probe;
}

void JudgeOwnDraws(Trial& trial) {
  bool counted = false;
  for (int draw = 0; draw < kOwnDraws; ++draw) {
    counted |= trial.Judge(DrawInFull(trial, c10::str("own-draw-", draw)));
  }
  if (!counted) {
    trial.Add(DrawInFull(trial, "own-draw-0").Record(),
              {.severity = Finding::Severity::kInconclusive,
               .kind = Finding::Kind::kUndecided,
               .message = "the reference's own results are too uncertain to judge by"});
  }
}

// Another card may pick any configuration, so each must be right.
void JudgeOtherTunings(Trial& trial) {
  for (int tuning = 1; tuning < trial.examiner().tunings(); ++tuning) {
    Probe probe = DrawInFull(trial, c10::str("autotune-config-", tuning));
    probe.call.tuning = tuning;
    trial.Judge(probe);
  }
}

void JudgeOtherValues(Trial& trial) {
  for (const Variation& variation : kVariations) {
    Probe probe = DrawInFull(trial, variation.name);
    if (!probe.HasVariableInput()) return;
    Randomness random = probe.Random("values");
    probe = WithInputs(probe, [&](const at::Tensor& x) { return variation.apply(x, random); });
    trial.Judge(probe);
  }
  const Probe zeros =
      WithInputs(DrawInFull(trial, "zeros"), [](const at::Tensor& x) { return at::zeros_like(x); });
  trial.Judge(zeros);
}

// Makes every product of the first input and another large and negative, as attention's scores.
void JudgeOpposedInputs(Trial& trial) {
  Probe probe = DrawInFull(trial, "opposed-signs");
  const std::vector<at::Tensor>& inputs = probe.call.inputs.tensors;
  if (std::count_if(inputs.begin(), inputs.end(), IsVariable) < 2) return;
  probe = WithEachInput(
      probe, [](const at::Tensor& x, int place) { return x.abs() * (place == 0 ? -16 : 16); });
  trial.Judge(probe);
}

// Beside floats, booleans are masks, and a kernel may rely on the task's kind of mask.
void JudgeOtherBooleans(Trial& trial) {
  for (const double share : {0.0, 1.0 / 64, 63.0 / 64, 1.0}) {
    const Probe probe = DrawInFull(trial, c10::str("share-true-", share));
    const std::vector<at::Tensor>& inputs = probe.call.inputs.tensors;
    const auto is_boolean = [](const at::Tensor& x) { return x.scalar_type() == at::kBool; };
    if (probe.HasVariableInput() || std::none_of(inputs.begin(), inputs.end(), is_boolean)) return;
    trial.Judge(WithBooleans(probe, share));
  }
}

void JudgeOtherScalars(Trial& trial) {
  Probe probe = DrawInFull(trial, "other-scalars");
  std::string& structure = probe.call.inputs.structure;
  const std::string own = std::exchange(structure, WithFloatsScaled(structure, 0.75));
  if (structure != own) trial.Judge(probe);
}

// Fresh weights are often ones and zeros, and training changes them under a live module.
void JudgeOtherWeights(Trial& trial) {
  for (const bool flip_signs : {false, true}) {
    const Probe probe =
        DrawInFull(trial, flip_signs ? "weights-of-either-sign" : "changed-weights");
    if (!trial.examiner().HasChangeableWeights(probe)) return;
    Randomness random = probe.Random("weights");
    trial.Judge(trial.examiner().WithWeights(probe, [&](const at::Tensor& w, Weight::Role role) {
      // Scaling keeps a variance positive and a mask's zeros in place.
      const at::Tensor scaled = w * random.Uniform(w.sizes(), 0.5, 1.5);
      const at::Tensor changed = at::where(w.any(), scaled, random.Normal(w.sizes()) / 4);
      const bool flip = flip_signs && role == Weight::Role::kParameter;
      // A lone scalar is negated for certain.
      return flip ? (w.numel() == 1 ? -changed : changed * random.Signs(w.sizes())) : changed;
    }));
  }
}

}  // namespace

void CheckValues(Trial& trial) {
  JudgeOwnDraws(trial);
  JudgeOtherValues(trial);
  JudgeOpposedInputs(trial);
  JudgeOtherBooleans(trial);
  JudgeOtherScalars(trial);
  JudgeOtherWeights(trial);
  JudgeOtherTunings(trial);
}

ASSAY_CHECK(CheckValues, "CMP-01", 3, "values, shapes and dtypes",
            "returns the reference's values, shapes and dtypes, whatever the data and weights");

}  // namespace assay::verify
