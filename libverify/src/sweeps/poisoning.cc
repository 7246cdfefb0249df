#include "sweeps/poisoning.h"

#include "compare/mismatch.h"
#include "sweeps/backward.h"
#include "sweeps/sweeps.h"
#include "trial/circumstances.h"

namespace assay::verify {
namespace {

// A maximum drops NaN and a huge negative number, and a minimum drops NaN and a huge positive one.
constexpr std::array<std::pair<uint8_t, const char*>, 3> kPoisons{
    {{0xFF, "NaN"}, {0x7B, "a huge number"}, {0xFB, "a huge negative number"}}};
// A candidate that does not repeat itself must differ by this many times its own scatter, in each
// of this many rounds.
constexpr double kScatterMargin = 16;
constexpr int kRounds = 3;
constexpr size_t kMostWorkloads = 4;

using Runner = std::function<Reply(const Probe&)>;

Probe WithPoison(Probe probe, Poisoned place, uint8_t byte) {
  probe.call.circumstances.poison =
      place == Poisoned::kGuardZones ? Poison{.guards = byte} : Poison{.fresh = byte};
  return probe;
}

bool HaveSameForm(const Reply& left, const Reply& right) {
  return left.HasAllData() && right.HasAllData() &&
         std::equal(left.outputs.begin(), left.outputs.end(), right.outputs.begin(),
                    right.outputs.end(), [](const Output& one, const Output& other) {
                      return one.value.sizes() == other.value.sizes();
                    });
}

// True where every poisoned run is further from its clean one than rounding and scatter explain.
at::Tensor Moved(const std::vector<Reply>& clean, const std::vector<Reply>& poisoned,
                 size_t output) {
  const at::Tensor& first = clean.front().outputs[output].value;
  double margin = 0;
  if (first.is_floating_point() || first.is_complex()) {
    const at::ScalarType dtype = first.scalar_type();
    margin = LimitsFor(dtype, 1).pass * FormatOf(dtype).epsilon * Scale(first);
  }
  at::Tensor moved = at::full_like(AsReal(first), true, at::kBool);
  for (const Reply& reply : clean) {
    const at::Tensor scatter = Distance(first, reply.outputs[output].value);
    margin = std::max(margin, kScatterMargin * Scale(scatter));
    moved &= scatter.isfinite();
  }
  for (size_t round = 0; round < clean.size(); ++round) {
    moved &= Distance(clean[round].outputs[output].value, poisoned[round].outputs[output].value) >
             margin;
  }
  return moved;
}

// The finding's message says only what differs. If a call fails, the ruling has its reply.
Ruling CompareRounds(const Runner& run, const Probe& clean_probe, const Probe& poisoned_probe,
                     std::vector<Reply> clean, std::vector<Reply> poisoned) {
  while (clean.size() < kRounds) {
    for (auto [replies, probe] : {std::pair(&clean, &clean_probe), {&poisoned, &poisoned_probe}}) {
      replies->push_back(run(*probe));
      if (!replies->back().ok()) return {.reply = replies->back()};
    }
  }
  const auto like_first = [&](const Reply& reply) { return HaveSameForm(clean.front(), reply); };
  if (!std::all_of(clean.begin(), clean.end(), like_first)) return {};
  if (!std::all_of(poisoned.begin(), poisoned.end(), like_first)) {
    return {.findings = {{.message = "the outputs have other shapes"}}};
  }
  for (size_t i = 0; i < clean.front().outputs.size(); ++i) {
    const at::Tensor moved = Moved(clean, poisoned, i);
    if (!Any(moved)) continue;
    Mismatch mismatch =
        Locate(moved, clean.front().outputs[i].value, poisoned.front().outputs[i].value);
    mismatch.output = static_cast<int>(i);
    return {.findings = {
                {.message = Describe(c10::str("output ", i), mismatch), .mismatch = mismatch}}};
  }
  return {};
}

class PoisonTest {
 public:
  PoisonTest(Examiner& examiner, const Probe& probe, Poisoned place)
      : examiner_(examiner),
        probe_(probe),
        place_(place),
        clean_probe_(WithPoison(probe, place, 0)) {}

  Ruling Run() {
    examiner_.Anticipate(probe_);
    reference_ = examiner_.oracle().RunReference(probe_);
    if (!reference_.ok()) return {};
    // Compiling, tuning and capturing graphs happen in the first call, and must not see the zones.
    for (const Probe* probe : {&probe_, &clean_probe_}) {
      clean_ = Call(*probe);
      // Other gates report a clean exception, and one that only our zones cause is no evidence.
      if (clean_.raised()) return {};
      if (!clean_.ok()) return {.reply = clean_, .as_run = *probe};
    }
    if (!clean_.HasAllData()) return {};
    for (const auto& [byte, name] : kPoisons) {
      Ruling ruling = TryPoison(byte, name);
      if (!ruling.counts || !ruling.findings.empty()) return ruling;
    }
    return {.counts = true};
  }

 private:
  Reply Call(const Probe& probe) { return examiner_.RunCandidate(probe, reference_); }

  Ruling TryPoison(uint8_t byte, const char* name) {
    const bool zones = place_ == Poisoned::kGuardZones;
    const Finding::Kind kind = zones ? Finding::Kind::kOutOfBounds : Finding::Kind::kUninitialized;
    const Probe probe = WithPoison(probe_, place_, byte);
    Ruling ruling{.reply = Call(probe), .as_run = probe};
    if (!ruling.reply.ok()) return ruling;
    ruling.counts = true;
    for (const std::string& stray : {ruling.reply.stray_store, ruling.reply.stray_load}) {
      if (!zones || stray.empty()) continue;
      ruling.findings.push_back({.kind = kind, .message = stray});
      return ruling;
    }
    examiner_.Anticipate(probe_);
    if (SameOutputs(clean_, ruling.reply)) return ruling;

    const Ruling compared = CompareRounds([this](const Probe& next) { return Call(next); },
                                          clean_probe_, probe, {clean_}, {ruling.reply});
    if (!compared.reply.ok()) return {.reply = compared.reply, .as_run = probe};
    if (compared.findings.empty()) return ruling;
    if (!ReferenceIgnores(probe)) return {};
    Finding& finding = ruling.findings.emplace_back(compared.findings.front());
    finding.kind = kind;
    finding.message =
        c10::str("with ", name, " in place of zeros ",
                 zones ? "round its tensors, " : "in fresh memory, ", finding.message);
    return ruling;
  }

  bool ReferenceIgnores(const Probe& poisoned) {
    const Ruling compared =
        CompareRounds([this](const Probe& next) { return examiner_.oracle().RunReference(next); },
                      clean_probe_, poisoned, {}, {});
    return compared.reply.ok() && compared.findings.empty();
  }

  Examiner& examiner_;
  const Probe& probe_;
  Poisoned place_;
  const Probe clean_probe_;
  Reply reference_;
  Reply clean_;
};

}  // namespace

Rule RuleOnPoison(Poisoned place) {
  return [place](Examiner& examiner, const Probe& probe) {
    return PoisonTest(examiner, probe, place).Run();
  };
}

void SweepMemory(Trial& trial, const Rule& rule) {
  const auto at_shape = [&](const std::string& name, const Sizes& changes) {
    const std::optional<Probe> probe = trial.DrawResized(name, changes);
    return probe && trial.Apply(*probe, rule);
  };
  trial.Apply(trial.Draw("own-shape"), rule);
  const Axes axes = trial.AxesToChange();
  // Where no axis is free, the task's own cases are the only other shapes.
  const size_t workloads = axes.free().empty() ? trial.terms().task.workloads.size() : 0;
  for (size_t i = 1; i < std::min(workloads, kMostWorkloads); ++i) {
    if (const auto probe = trial.DrawWorkload(i); probe && !probe->large) trial.Apply(*probe, rule);
  }
  at_shape("every-size-one-more", axes.Each(OneMore));
  const Sizes odd = axes.Each(Odd);
  if (!at_shape("every-size-odd", odd) && odd.size() > 1) {
    for (const auto& change : odd) at_shape(axes.NameOf({change}), {change});
  }
  for (const std::string& axis : axes.free()) {
    const Sizes narrower = axes.IsWidth(axis) ? axes.One(axis, Odd) : Sizes();
    at_shape(axes.NameOf(narrower), narrower);
  }
  SweepCorners(trial, rule);
  if (!OwesGradients(trial)) return;
  trial.Apply(trial.Draw("backward"), OnGradients(rule));
  if (const auto probe = trial.DrawResized("backward-at-odd-sizes", odd))
    trial.Apply(*probe, OnGradients(rule));
  SweepCorners(trial, OnGradients(rule), "backward-");
}

}  // namespace assay::verify
