// CMP-02: a right kernel has the gradients that autograd gives for the fp64 reference.
#include "gates/gates.h"

namespace assay::verify {
namespace {

// Asks for the gradients of the inputs and of the parameters that both sides hold.
Ruling RuleOnGradients(Examiner& examiner, Probe probe) {
  const Reply forward = examiner.oracle().RunReference(probe);
  if (!forward.ok()) return {};
  probe.call.autograd = Autograd::kGradients;
  probe.optional = !examiner.oracle().asks_for_gradients();
  Randomness random = probe.Random("cotangents");
  for (const Output& output : forward.outputs) {
    if (!IsVariable(output.value)) continue;
    probe.call.cotangents.push_back(random.Normal(output.value.sizes()).to(output.value.dtype()));
  }
  for (Weight& weight : probe.call.weights) {
    if (!examiner.weight_map().HasTwin(weight.name)) weight.role = Weight::Role::kBuffer;
  }
  Ruling ruling = AsRuling(examiner.Examine(probe));
  ruling.as_run = std::move(probe);
  return ruling;
}

bool DefinesBackward(Trial& trial) {
  Probe probe = trial.Draw("graph");
  probe.call.autograd = Autograd::kInspect;
  const Reply reply = trial.examiner().RunCandidate(probe, {});
  if (reply.fatal()) trial.AddFault(probe, reply);
  return reply.own_backward;
}

}  // namespace

void CheckGradients(Trial& trial) {
  if (!trial.oracle().asks_for_gradients() && !DefinesBackward(trial)) {
    return trial.NotApplicable("the candidate defines no backward, and the task asks for none");
  }
  for (const bool mixed_signs : {false, true}) {
    Probe probe = trial.Draw(mixed_signs ? "mixed-signs" : "own-draw");
    if (mixed_signs) {
      Randomness random = probe.Random("weights");
      probe = trial.examiner().WithWeights(WithMixedSigns(probe, 4),
                                           [&](const at::Tensor& w, Weight::Role) {
                                             return w * random.Uniform(w.sizes(), 0.5, 1.5);
                                           });
    }
    trial.Apply(probe, RuleOnGradients);
  }
}

}  // namespace assay::verify
