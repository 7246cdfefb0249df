#include "sweeps/backward.h"

namespace assay::verify {
namespace {

std::vector<at::Tensor> CotangentsFor(const Reply& forward, Randomness random,
                                      CotangentLayout layout) {
  std::vector<at::Tensor> cotangents;
  for (const Output& output : forward.outputs) {
    if (!IsVariable(output.value)) continue;
    const at::Tensor cotangent = random.Normal(output.value.sizes()).to(output.value.dtype());
    cotangents.push_back(layout != nullptr ? layout(cotangent) : cotangent);
  }
  return cotangents;
}

}  // namespace

bool OwesGradients(Trial& trial) {
  if (const std::optional<bool> owed = trial.terms().used.backward) return *owed;
  std::optional<bool>& known = trial.examiner().own_backward();
  if (known) return *known;
  known = false;
  Probe probe = trial.Draw("graph");
  probe.call.autograd = Autograd::kInspect;
  const Reply reply = trial.examiner().RunCandidate(probe, {});
  if (reply.fatal()) trial.AddFault(probe, reply);
  known = reply.own_backward;
  return reply.own_backward;
}

Rule OnGradients(Rule rule, CotangentLayout layout) {
  return [rule = std::move(rule), layout](Examiner& examiner, Probe probe) -> Ruling {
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
    probe.call.cotangents = CotangentsFor(forward, probe.Random("cotangents"), layout);
    probe.beyond_declared |= !probe.HasOwnLayout();
    if (Reply built = examiner.Prepare(probe); !built.ok()) return {.reply = std::move(built)};
    for (Weight& weight : probe.call.weights) {
      if (!examiner.weight_map(probe).HasTwin(weight.name)) weight.role = Weight::Role::kBuffer;
    }
    Ruling ruling = rule(examiner, probe);
    if (!ruling.as_run) ruling.as_run = std::move(probe);
    return ruling;
  };
}

}  // namespace assay::verify
