#include "trial/trial.h"

#include "assay/verify/local_kernel.h"

namespace assay::verify {
namespace {

// Unwinds a gate that cannot or need not go on.
struct GateEnded {};

Check::Status StatusFor(Finding::Severity gravest) {
  constexpr std::array kByGravity{Check::Status::kPass, Check::Status::kRefused,
                                  Check::Status::kInconclusive, Check::Status::kFail};
  return kByGravity.at(Gravity(gravest));
}

}  // namespace

Trial::Trial(std::string id, Examiner& examiner)
    : examiner_(examiner), check_{.id = std::move(id), .status = Check::Status::kNotApplicable} {}

Check Trial::Run(const std::function<void(Trial&)>& gate) {
  try {
    gate(*this);
  } catch (const GateEnded&) {
    // The reason has been recorded.
  } catch (const c10::Error& error) {
    if (!IsOutOfMemory(error) || !options().make_room) throw;
    options().make_room();  // Throws if others may be the cause.
    Add({.name = check_.id + "/remaining-probes",
         .own_shape = true,
         .own_dtype = true,
         .own_layout = true,
         .finite = true},
        {.severity = Finding::Severity::kInconclusive,
         .kind = Finding::Kind::kUndecided,
         .message = "the judge ran out of device memory"});
  }
  Conclude();
  return check_;
}

Probe Trial::Draw(const std::string& name, Size size) {
  return oracle().Draw(check_.id + "/" + name, size);
}

std::optional<Probe> Trial::DrawResized(const std::string& name, const Sizes& changes,
                                        Budget budget) {
  if (changes.empty()) return std::nullopt;
  std::optional<Probe> probe = Resized(oracle(), Draw(name, Size::kSmall), changes, budget);
  if (!probe) Skip();
  return probe;
}

std::optional<Probe> Trial::DrawWorkload(size_t workload) {
  std::optional<Probe> probe =
      oracle().DrawWorkload(c10::str(check_.id, "/workload-", workload), workload);
  if (!probe) Skip();
  return probe;
}

std::optional<Probe> Trial::InDtype(const Probe& probe, at::ScalarType dtype) {
  const bool is_own = dtype == oracle().dtype();
  Probe converted = probe;
  bool declared = false;
  for (size_t i = 0; i < probe.call.inputs.tensors.size(); ++i) {
    const at::Tensor& input = probe.call.inputs.tensors[i];
    const Term& term = terms().OfTensor(i);
    // Unless the task says so, inputs of mixed dtypes are not all brought to the first one's.
    if (input.scalar_type() == dtype || (is_own && term.declared.dtypes.empty()) ||
        std::ranges::count(term.used.dtypes, DtypeName(dtype)) == 0)
      continue;
    converted.own_dtype = false;
    declared |= !term.declared.dtypes.empty();
    SetInput(converted, i, input.to(dtype));
  }
  if (converted.own_dtype) return is_own ? std::optional(probe) : std::nullopt;
  if (dtype == at::kBFloat16 && options().emulated) {
    Skip();
    return std::nullopt;
  }
  converted.beyond_declared |= !declared;
  // The module follows, if its weights can have the dtype.
  if (is_own || !IsVariable(at::empty({0}, dtype))) return converted;
  const Arguments inputs = std::exchange(converted.call.inputs, {});
  converted = WithDtype(converted, dtype);
  converted.call.inputs = inputs;
  if (FormatOf(dtype).epsilon >= FormatOf(oracle().dtype()).epsilon) return converted;

  // A constant that the task's own dtype has rounded would differ from the candidate's form of it.
  const std::optional<Probe> built = oracle().WithItsModule(converted);
  if (!built || built->call.weights.size() != probe.call.weights.size()) return converted;
  for (size_t i = 0; i < probe.call.weights.size(); ++i) {
    const at::Tensor& rounded = probe.call.weights[i].value;
    const at::Tensor& finer = built->call.weights[i].value;
    if (finer.to(rounded.dtype()).equal(rounded)) converted.call.weights[i].value = finer;
  }
  return converted;
}

bool Trial::Apply(const Probe& probe, const Rule& rule) {
  const Ruling ruling = rule(examiner_, probe);
  const Probe& as_run = ruling.as_run ? *ruling.as_run : probe;
  const std::vector<Finding> findings = FindingsOf(ruling, probe);
  for (const Finding& finding : findings) {
    if (suspect_ || probe.name != stop_at_ || finding.severity == Finding::Severity::kWarning)
      continue;
    suspect_ = {probe, rule, finding, as_run};
  }
  if (ruling.reply.ok()) {
    ruling.counts ? Count() : Skip();
    check_.findings.insert(check_.findings.end(), findings.begin(), findings.end());
  } else {
    AddFault(as_run, ruling.reply);
  }
  const auto fails = [](const Finding& one) { return one.severity == Finding::Severity::kFail; };
  if (suspect_ || (options().is_enough && std::ranges::any_of(findings, fails) &&
                   options().is_enough({.id = check_.id, .findings = findings})))
    throw GateEnded{};
  return ruling.counts || !ruling.reply.ok();
}

bool Trial::Judge(const Probe& probe, Aspect aspect) { return Apply(probe, ErrorRule(aspect)); }

bool Trial::Passes(const Probe& probe) {
  const auto [reply, comparison] = examiner_.Examine(probe);
  if (reply.fatal()) AddFault(probe, reply);
  return comparison.counts && !comparison.finding;
}

void Trial::AddFault(const Probe& probe, const Reply& reply) {
  Count();
  const Finding finding = FindingForFault(probe, reply);
  check_.findings.push_back(finding);
  if (reply.fault == Fault::kTimedOut) {
    // Under a policy that excuses the finding, the checks that never ran still prevent a pass.
    halt_ = Halt{Outcome::kInconclusive, reply.stage, finding.message, reply.last_output};
  }
  if (reply.fatal()) throw GateEnded{};
}

void Trial::Add(const ProbeRecord& probe, Finding finding) {
  finding.probe = probe;
  check_.findings.push_back(std::move(finding));
}

void Trial::NoteUntried(const std::string& what) {
  NotApplicable(what + ", which is too large here or which the reference refuses");
  oracle().Note(check_.id + ": " + why_not_applicable_);
}

void Trial::Conclude() {
  for (Finding& finding : check_.findings) finding.tolerance_free = IsToleranceFree(finding);
  const auto gravest = std::max_element(check_.findings.begin(), check_.findings.end(),
                                        [](const Finding& left, const Finding& right) {
                                          return Gravity(left.severity) < Gravity(right.severity);
                                        });
  if (gravest != check_.findings.end()) {
    check_.status = StatusFor(gravest->severity);
    if (check_.status == Check::Status::kPass && check_.probes_counted == 0)
      check_.status = Check::Status::kNotApplicable;
    const std::string& name = gravest->probe.name;
    const bool ours = name.starts_with(check_.id + "/");
    check_.message = name.substr(ours ? check_.id.size() + 1 : 0) + ": " + gravest->message;
  } else if (check_.probes_counted > 0) {
    check_.status = Check::Status::kPass;
    check_.message = c10::str(check_.probes_counted,
                              check_.probes_counted == 1 ? " probe" : " probes", " passed");
  } else {
    check_.status = Check::Status::kNotApplicable;
    check_.message = why_not_applicable_;
  }
}

}  // namespace assay::verify
