// CMP-02: a right kernel has the gradients that autograd gives for the fp64 reference.
#include "checks/checks.h"

namespace assay::verify {
namespace {

// Autograd hands a backward whatever layout the next operation's gradient has.
using CotangentLayout = at::Tensor (*)(const at::Tensor&);

at::Tensor AsDrawn(const at::Tensor& cotangent) { return cotangent; }

at::Tensor AsFromATranspose(const at::Tensor& cotangent) {
  return cotangent.dim() < 2 ? cotangent : cotangent.mT().contiguous().mT();
}

at::Tensor AsFromASum(const at::Tensor& cotangent) {
  if (cotangent.dim() == 0 || cotangent.numel() == 0) return cotangent;
  return cotangent.narrow(0, 0, 1).expand_as(cotangent);
}

// Asks for the gradients of the inputs and of the parameters that both sides hold.
Rule RuleOnGradients(CotangentLayout layout) {
  return [layout](Examiner& examiner, Probe probe) -> Ruling {
    const Reply forward = examiner.oracle().RunReference(probe);
    if (!forward.ok()) return {};
    if (examiner.oracle().HasCanonicalForm(probe)) {
      // Outputs of another form have other gradients.
      Reply reply = examiner.RunCandidate(probe, forward);
      if (!reply.ok()) return {.reply = std::move(reply)};
      if (Compare(probe, AsExpectation(forward), reply, examiner.oracle().own_scales(),
                  Aspect::kValues)
              .finding)
        return {};
    }
    probe.call.autograd = Autograd::kGradients;
    probe.optional = probe.terms->used.backward != true;
    Randomness random = probe.Random("cotangents");
    for (const Output& output : forward.outputs) {
      if (!IsVariable(output.value)) continue;
      probe.call.cotangents.push_back(
          layout(random.Normal(output.value.sizes()).to(output.value.dtype())));
    }
    probe.beyond_declared |= !probe.HasOwnLayout();
    if (Reply built = examiner.Prepare(probe); !built.ok()) return {.reply = std::move(built)};
    for (Weight& weight : probe.call.weights) {
      if (!examiner.weight_map(probe).HasTwin(weight.name)) weight.role = Weight::Role::kBuffer;
    }
    Ruling ruling = AsRuling(examiner.Examine(probe));
    ruling.as_run = std::move(probe);
    return ruling;
  };
}

bool DefinesBackward(Trial& trial) {
  Probe probe = trial.Draw("graph");
  probe.call.autograd = Autograd::kInspect;
  const Reply reply = trial.examiner().RunCandidate(probe, {});
  if (reply.fatal()) trial.AddFault(probe, reply);
  return reply.own_backward;
}

Probe WithOtherSignsAndWeights(Trial& trial) {
  const Probe probe = trial.Draw("mixed-signs");
  Randomness random = probe.Random("weights");
  return trial.examiner().WithWeights(
      WithMixedSigns(probe, 4),
      [&](const at::Tensor& w, Weight::Role) { return w * random.Uniform(w.sizes(), 0.5, 1.5); });
}

}  // namespace

void CheckGradients(Trial& trial) {
  const std::optional<bool> owed = trial.terms().used.backward;
  if (owed == false) return trial.NotApplicable("the contract asks for no backward");
  if (!owed && !DefinesBackward(trial)) {
    return trial.NotApplicable("the candidate defines no backward, and the task asks for none");
  }
  trial.Apply(trial.Draw("own-draw"), RuleOnGradients(AsDrawn));
  trial.Apply(WithOtherSignsAndWeights(trial), RuleOnGradients(AsDrawn));
  const Sizes odd = trial.AxesToChange().Each(Odd);
  if (const auto probe = trial.DrawResized("every-size-odd", odd)) {
    trial.Apply(*probe, RuleOnGradients(AsDrawn));
  }
  trial.Apply(trial.Draw("transposed-cotangent"), RuleOnGradients(AsFromATranspose));
  trial.Apply(trial.Draw("expanded-cotangent"), RuleOnGradients(AsFromASum));
}

ASSAY_CHECK(CheckGradients, "CMP-02", kLast, "gradients",
            "gives the reference's gradients for inputs and weights");

}  // namespace assay::verify
