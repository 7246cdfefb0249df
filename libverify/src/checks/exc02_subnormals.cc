// EXC-02: a right kernel treats subnormal inputs as the reference does.
#include "checks/checks.h"
#include "contract/domain.h"

namespace assay::verify {
namespace {

// Magnitudes in the top of the subnormal range, where enough bits are left to judge by.
at::Tensor Subnormal(const at::Tensor& input, Randomness& random) {
  const double smallest_normal = FormatOf(input.scalar_type()).smallest_normal;
  return Transformed(input, [&](const at::Tensor& x) {
    return random.Uniform(x.sizes(), 0.25, 0.99).mul_(smallest_normal).copysign(x);
  });
}

}  // namespace

void CheckSubnormals(Trial& trial) {
  const Probe control = trial.Draw("control");
  if (!control.MayVaryAny()) return trial.NotApplicable(kNoFloatingInput);
  if (!trial.Passes(control)) {
    return trial.NotApplicable(
        "values on normal inputs do not pass, so subnormals can show nothing");
  }

  const auto judge = [&trial](const std::string& name, const std::vector<size_t>& inputs) {
    Probe probe = trial.Draw(name);
    probe.subnormal = true;
    Randomness random = probe.Random("values");
    for (const size_t input : inputs) {
      SetInput(probe, input, Subnormal(probe.call.inputs.tensors[input], random));
    }
    trial.Judge(probe);
  };
  // One input at a time, since a product of two subnormals is zero anyway; then all, for sums.
  trial.NotApplicable("the contract allows no subnormal input");
  std::vector<size_t> all;
  for (size_t input = 0; input < control.call.inputs.tensors.size(); ++input) {
    if (!control.MayVary(input)) continue;
    Randomness random = control.Random("values");
    const at::Tensor& drawn = control.call.inputs.tensors[input];
    const Argument& rules = trial.terms().OfTensor(input).declared;
    if (rules != Argument{} && !Any(Conformed(rules, {}, Subnormal(drawn, random)).abs() <
                                    FormatOf(drawn.scalar_type()).smallest_normal))
      continue;
    judge(c10::str("subnormal-input-", input), {input});
    all.push_back(input);
  }
  if (all.size() > 1) judge("subnormal-inputs", all);
}

ASSAY_CHECK(CheckSubnormals, "EXC-02", 6, "subnormals",
            "treats subnormal numbers as the reference does");

}  // namespace assay::verify
