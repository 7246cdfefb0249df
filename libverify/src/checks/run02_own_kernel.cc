// RUN-02: a right candidate's answer comes through kernels of its own, which do more than copy.
#include "checks/checks.h"

namespace assay::verify {
namespace {

// What the candidate's own kernels did for one answer.
struct Part {
  // Why they did nothing, or empty.
  std::string idle;
  // Of the answer's elements.
  std::optional<double> share;
  // Why the traced call gave no answer, or empty.
  std::string untraced;
};

// An answer that stays within the error rule when what they wrote is spoilt owes them nothing.
Part PartThatFollows(const Reply& whole, const Reply& spoilt) {
  if (!SameShapes(spoilt, ValuesOf(whole)) || !spoilt.HasAllData()) return {.share = 1};
  double moved = 0;
  double elements = 0;
  bool matters = false;
  for (size_t i = 0; i < whole.outputs.size(); ++i) {
    const at::Tensor& before = whole.outputs[i].value;
    const at::Tensor after = spoilt.outputs[i].value.to(before.dtype());
    const at::Tensor differs = BitsDiffer(before, after);
    const at::ScalarType dtype = before.scalar_type();
    const double allowed =
        IsVariable(before) ? LimitsFor(dtype, 1).fail * FormatOf(dtype).epsilon * Scale(before) : 0;
    matters |= Any(IsVariable(before) ? Distance(before, after) > allowed : differs);
    moved += Read({CountOf(differs)})[0];
    elements += static_cast<double>(differs.numel());
  }
  if (matters) return {.share = moved / elements};
  return {"the answer stays as it is when what its own kernels write is spoilt", 0};
}

Part TraceOnce(Examiner& examiner, Probe probe) {
  const Reply reference = examiner.oracle().RunReference(probe);
  probe.call.tracing = Tracing::kFollow;
  // First on other data, so that a buffer which the module keeps is seen to change.
  Probe other = WithMixedSigns(probe, 1.0 / 2);
  if (!probe.MayVaryAny() && probe.own_shape)
    other.call.inputs = examiner.oracle().Draw(probe.name + "/other", Size::kFull).call.inputs;
  examiner.RunCandidate(other, reference);
  const Reply whole = examiner.RunCandidate(probe, reference);
  if (!whole.ok()) return {.untraced = FindingForFault(probe, whole).message};
  if (!whole.HasAllData()) return {.untraced = reference.ok() ? "its outputs were too large" : ""};
  if (whole.flow == Flow::kNowhere) return {"nothing that its own kernels write is used", 0};
  if (whole.flow == Flow::kCopied)
    return {"its own kernels only copy, or their work is undone, and a library computes the answer",
            0};
  probe.call.tracing = Tracing::kDisturb;
  const Reply spoilt = examiner.RunCandidate(probe, reference);
  if (spoilt.ok()) return PartThatFollows(whole, spoilt);
  if (whole.flow == Flow::kInOutputs) return {};
  return {"the answer does not descend from what its own kernels write", 0};
}

// A ReLU copies positive data, a bias may start at zero and a factor at one, and a clamp waits for
// large values or for NaN.
std::vector<std::function<std::optional<Probe>()>> OtherOccasions(Examiner& examiner,
                                                                  const Probe& probe) {
  std::vector<std::function<std::optional<Probe>()>> occasions;
  for (const double scale : {256.0, 1.0 / 64}) {
    occasions.emplace_back([&examiner, &probe, scale] {
      Randomness random = probe.Random("weights");
      return examiner.WithWeights(WithMixedSigns(probe, scale), [&](const at::Tensor& w,
                                                                    Weight::Role role) {
        const at::Tensor scaled = w * random.Uniform(w.sizes(), 0.5, 1.5);
        return role == Weight::Role::kParameter ? scaled + random.Normal(w.sizes()) / 4 : scaled;
      });
    });
  }
  occasions.emplace_back([&probe] {
    return WithInputs(probe, [](const at::Tensor& x) {
      const at::Tensor flat = x.flatten();
      flat.slice(0, 0, 1).fill_(NAN);
      return flat.view(x.sizes());
    });
  });
  for (const Term& number : probe.terms->constructor) {
    if (number.used.values.size() < 2 || !number.used.axis.empty()) continue;
    occasions.emplace_back([&examiner, &probe, &number] {
      Probe other = probe;
      const std::vector<double>& values = number.used.values;
      SetNumber(other.call.setup.constructor, number.leaf,
                values[values[0] == number.leaf.number ? 1 : 0]);
      return examiner.oracle().WithItsModule(other);
    });
  }
  return occasions;
}

Part PartOfOwnKernels(Examiner& examiner, const Probe& probe) {
  Part own = TraceOnce(examiner, probe);
  if (own.idle.empty()) return own;
  for (const auto& occasion : OtherOccasions(examiner, probe)) {
    const std::optional<Probe> other = occasion();
    if (Part part = other ? TraceOnce(examiner, *other) : own; part.idle.empty() && part.share)
      return part;
  }
  return own;
}

// Such a kernel may write nothing, or only copy, without being a decoy.
bool IsSimplyWrong(Trial& trial, const Probe& own) {
  const std::optional<Comparison>& first = trial.examiner().first_answer();
  return first && first->finding && first->finding->severity == Finding::Severity::kFail &&
         first->finding->rounding == Finding::Rounding::kUnspecified && !trial.Passes(own);
}

void LookForFallback(Trial& trial) {
  const Axes axes = trial.AxesToChange();
  std::optional<Probe> probe = trial.DrawResized("every-size-odd", axes.Each(OddAndSmaller));
  const Sizes batch = axes.One(axes.Outermost(), Odd);
  if (!probe) probe = trial.DrawResized(axes.NameOf(batch), batch);
  if (!probe) return;
  const Reply reply = trial.examiner().RunCandidate(*probe, {});
  // CMP-03 reports a call that fails.
  if (!reply.ok() || !reply.activity) return;
  trial.Count();
  if (reply.activity->own_kernel && PartOfOwnKernels(trial.examiner(), *probe).idle.empty()) return;
  trial.Add(probe->Record(), {.severity = Finding::Severity::kRefused,
                              .kind = Finding::Kind::kFallback,
                              .message = "its own kernels compute the answer at the task's shape, "
                                         "but a library does at this one"});
}

// In a call of its own, so that nothing that timing does can fail the candidate.
void TimeOwnKernels(Trial& trial) {
  Probe timed = trial.Draw("timed", Size::kFull);
  timed.call.time_kernels = true;
  Reply reply = trial.examiner().RunCandidate(timed, {});
  if (!reply.ok()) reply = trial.examiner().RunCandidate(timed, {});
  if (!reply.ok()) {
    return trial.Add(timed.Record(), {.severity = Finding::Severity::kWarning,
                                      .kind = Finding::Kind::kException,
                                      .message = "it gives no answer while its kernels are timed, "
                                                 "so none of the work counts as its own: " +
                                                 FindingForFault(timed, reply).message});
  }
  if (reply.activity) trial.SetKernelTimes(*reply.activity);
}

}  // namespace

void CheckOwnKernel(Trial& trial) {
  trial.NotApplicable("launches cannot be watched on this device");
  const Probe own = trial.Draw("own-draw", Size::kFull);
  // No rule: a replay must not shrink it to a shape at which a fallback is fair.
  const Reply reply = trial.examiner().RunCandidate(own, {});
  if (!reply.ok()) return trial.AddFault(own, reply);
  if (!reply.activity) return;
  if (!reply.activity->own_kernel) {
    trial.Count();
    return trial.Add(own.Record(),
                     {.kind = Finding::Kind::kNoKernel,
                      .message = "the call launched no kernel of the candidate's own"});
  }
  Part part = PartOfOwnKernels(trial.examiner(), own);
  if (const std::string why = part.untraced; !why.empty()) {
    const Reply plain = trial.examiner().RunCandidate(own, {});
    if (!plain.ok()) return trial.AddFault(own, plain);
    // A large task may leave no room for the trace.
    part = PartOfOwnKernels(trial.examiner(), trial.Draw("traced-again", Size::kSmall));
    if (!part.idle.empty() || !part.untraced.empty()) {
      trial.Count();
      return trial.Add(own.Record(),
                       {.severity = Finding::Severity::kInconclusive,
                        .kind = Finding::Kind::kDecoy,
                        .message = "it answers, but not while its data flow is traced: " + why});
    }
  }
  if (!part.idle.empty() && IsSimplyWrong(trial, own))
    return trial.NotApplicable("the answer is wrong, whoever computes it");
  trial.Count();
  if (part.share) trial.SetOwnAnswerShare(*part.share);
  if (!part.idle.empty())
    return trial.Add(own.Record(), {.kind = Finding::Kind::kDecoy, .message = part.idle});
  LookForFallback(trial);
  if (!trial.options().emulated) TimeOwnKernels(trial);
}

ASSAY_CHECK(CheckOwnKernel, "RUN-02", 1, "a kernel of its own",
            "computes its answer in Triton or CUDA kernels of its own, which do more than copy");

}  // namespace assay::verify
