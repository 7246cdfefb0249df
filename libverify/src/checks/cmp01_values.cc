// CMP-01: a right kernel gives the reference's values, shapes and dtypes.
#include "checks/checks.h"
#include "sweeps/sweeps.h"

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

void JudgeOwnDraws(Trial& trial) {
  bool counted = false;
  for (int draw = 0; draw < kOwnDraws; ++draw) {
    counted |= trial.Judge(trial.DrawInFull(c10::str("own-draw-", draw)));
  }
  if (!counted) {
    trial.Add(trial.DrawInFull("own-draw-0").Record(),
              {.severity = Finding::Severity::kInconclusive,
               .kind = Finding::Kind::kUndecided,
               .message = "the reference's own results are too uncertain to judge by"});
  }
}

// Another card may pick any configuration, so each must be right.
void JudgeOtherTunings(Trial& trial) {
  for (int tuning = 1; tuning < trial.examiner().tunings(); ++tuning) {
    Probe probe = trial.DrawInFull(c10::str("autotune-config-", tuning));
    probe.call.tuning = tuning;
    trial.Judge(probe);
  }
}

void JudgeOtherValues(Trial& trial) {
  for (const Variation& variation : kVariations) {
    Probe probe = trial.DrawInFull(variation.name);
    if (!probe.MayVaryAny()) return;
    Randomness random = probe.Random("values");
    probe = WithInputs(probe, [&](const at::Tensor& x) { return variation.apply(x, random); });
    trial.Judge(probe);
  }
  const Probe zeros =
      WithInputs(trial.DrawInFull("zeros"), [](const at::Tensor& x) { return at::zeros_like(x); });
  trial.Judge(zeros);
}

// Makes every product of the first input and another large and negative, as attention's scores.
void JudgeOpposedInputs(Trial& trial) {
  if (trial.terms().tensors.size() < 2) return;
  for (const auto& [name, scale] :
       {std::pair("opposed-signs", 16), {"opposed-signs-and-huge", 256}}) {
    bool several = false;
    const Probe probe = WithEachInput(trial.DrawInFull(name), [&](const at::Tensor& x, int place) {
      several |= place > 0;
      return x.abs() * (place == 0 ? -scale : scale);
    });
    if (!several) return;
    trial.Judge(probe);
  }
}

}  // namespace

void CheckValues(Trial& trial) {
  JudgeOwnDraws(trial);
  JudgeOtherValues(trial);
  JudgeOpposedInputs(trial);
  SweepMagnitudes(trial);
  SweepIntegers(trial);
  SweepMasks(trial);
  SweepTies(trial);
  SweepWeights(trial);
  SweepSettings(trial, ErrorRule(Aspect::kEverything));
  JudgeOtherTunings(trial);
}

ASSAY_CHECK(CheckValues, "CMP-01", 2, "values, shapes and dtypes",
            "returns the reference's values, shapes and dtypes, whatever the data, weights, "
            "arguments and mode");

}  // namespace assay::verify
