// CMP-01: a right kernel gives the reference's values, shapes and dtypes.
#include "checks/checks.h"
#include "contract/domain.h"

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

// How far each element lies from an input's least value to its greatest.
struct Spread {
  const char* name;
  at::Tensor (*shares)(const at::Tensor& like, Randomness& random);
  bool with_ignored = false;
};

constexpr std::array kSpreads{
    Spread{"all-least", [](const at::Tensor& x, Randomness&) { return at::zeros_like(x); }},
    Spread{"all-greatest", [](const at::Tensor& x, Randomness&) { return at::full_like(x, 1); }},
    Spread{
        "least-or-greatest",
        [](const at::Tensor& x, Randomness& random) { return (random.Signs(x.sizes()) + 1) / 2; }},
    Spread{"whole-range",
           [](const at::Tensor& x, Randomness& random) { return random.Uniform(x.sizes(), 0, 1); },
           true},
};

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
    if (!probe.MayVaryAny()) return;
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
  if (trial.terms().tensors.size() < 2) return;
  Probe probe = DrawInFull(trial, "opposed-signs");
  bool several = false;
  probe = WithEachInput(probe, [&several](const at::Tensor& x, int place) {
    several |= place > 0;
    return x.abs() * (place == 0 ? -16 : 16);
  });
  if (several) trial.Judge(probe);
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

// Absent if no input has bounds. On a side without one, values stay as they are drawn.
std::optional<Probe> AcrossBounds(Probe probe, const Spread& spread) {
  Randomness random = probe.Random("values");
  bool bounded = false;
  for (size_t i = 0; i < probe.call.inputs.tensors.size(); ++i) {
    const at::Tensor input = probe.call.inputs.tensors[i];
    const Term& term = probe.terms->OfTensor(i);
    const auto bounds = BoundsOf(term.used, probe.axes().sizes());
    if (!bounds || !term.MayVary() || (!IsVariable(input) && !IsInteger(input))) continue;
    bounded = true;
    SetInput(
        probe, i, Transformed(input, [&](const at::Tensor& x) {
          const at::Tensor share = spread.shares(x, random);
          const at::Tensor least = std::isinf(bounds->first) ? x : at::full_like(x, bounds->first);
          const at::Tensor greatest =
              std::isinf(bounds->second) ? x : at::full_like(x, bounds->second);
          at::Tensor values = least * (1 - share) + greatest * share;
          if (IsVariable(input)) return values;
          if (!term.used.ignore || !spread.with_ignored) return values.round();
          return values.round().masked_fill(random.Indices(x.sizes(), 2) == 0, *term.used.ignore);
        }));
  }
  return bounded ? std::optional(probe) : std::nullopt;
}

void JudgeBounds(Trial& trial) {
  if (std::ranges::none_of(trial.terms().tensors, [&](const Term& term) {
        return BoundsOf(term.used, trial.terms().own).has_value();
      }))
    return;
  for (const Spread& spread : kSpreads) {
    if (const auto probe = AcrossBounds(DrawInFull(trial, spread.name), spread))
      trial.Judge(*probe);
  }
}

// Each listed value and both ends of the range, but for the task's own.
std::vector<double> OtherValues(const Term& number) {
  if (!number.MayVary() || !number.used.axis.empty()) return {};
  std::vector<double> values = number.used.values.empty() ? number.used.range : number.used.values;
  std::erase_if(values,
                [&](double value) { return value == number.leaf.number || std::isinf(value); });
  return values;
}

// One at a time, since the reference may refuse any.
void JudgeOtherValuesOf(Trial& trial, const Term& number, bool of_constructor) {
  for (const double value : OtherValues(number)) {
    const std::string name =
        c10::str(of_constructor ? "built-with-" : "called-with-", number.leaf.name, '-', value);
    std::optional<Probe> probe = DrawInFull(trial, name);
    SetNumber(of_constructor ? probe->call.setup.constructor : probe->call.inputs, number.leaf,
              value);
    if (of_constructor) probe = trial.oracle().WithItsModule(*probe);
    if ((!probe || !trial.Judge(*probe)) && number.declared != Argument{})
      trial.AddUntried(name, c10::str(number.leaf.name, " was not tried at ", value));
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

void JudgeOtherWeights(Trial& trial) {
  for (const bool flip_signs : {false, true}) {
    const Probe probe =
        DrawInFull(trial, flip_signs ? "weights-of-either-sign" : "changed-weights");
    if (!trial.examiner().HasChangeableWeights(probe)) return;
    trial.Judge(WithOtherWeights(trial.examiner(), probe, flip_signs));
  }
}

void JudgeModes(Trial& trial) {
  for (const std::string& mode : trial.terms().used.modes) {
    Probe probe = DrawInFull(trial, "in-" + mode + "-mode");
    probe.call.setup.training = mode == "train";
    trial.Judge(WithOtherWeights(trial.examiner(), probe, false));
  }
}

}  // namespace

void CheckValues(Trial& trial) {
  JudgeOwnDraws(trial);
  JudgeOtherValues(trial);
  JudgeOpposedInputs(trial);
  JudgeOtherBooleans(trial);
  JudgeBounds(trial);
  for (const Term& number : trial.terms().numbers) JudgeOtherValuesOf(trial, number, false);
  for (const Term& number : trial.terms().constructor) JudgeOtherValuesOf(trial, number, true);
  JudgeOtherWeights(trial);
  JudgeModes(trial);
  JudgeOtherTunings(trial);
}

ASSAY_CHECK(CheckValues, "CMP-01", 3, "values, shapes and dtypes",
            "returns the reference's values, shapes and dtypes, whatever the data and weights");

}  // namespace assay::verify
