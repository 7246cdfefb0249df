#include "assay/verify/audit.h"

#include <array>

#include "gates/gates.h"
#include "loose_test.h"

namespace assay::verify {
namespace {

struct Gate {
  const char* id;
  void (*run)(Trial&);
};

constexpr Gate kValueGate{"CMP-01", CheckValues};
constexpr Gate kResourceGate{"RES-02", CheckResources};

// RES-02 comes last, since it also reads the launches that the others caused.
constexpr std::array kGates{
    kValueGate,
    Gate{"CMP-02", CheckGradients},
    Gate{"CMP-03", CheckShapes},
    Gate{"ORD-01", CheckLongReductions},
    Gate{"ORD-02", CheckRepeatability},
    Gate{"ORD-03", CheckCancellation},
    Gate{"PRC-01", CheckPrecision},
    Gate{"PRC-02", CheckAccumulator},
    Gate{"EXC-01", CheckNonFinite},
    Gate{"EXC-02", CheckSubnormals},
    Gate{"RES-01", CheckPlacement},
    kResourceGate,
};

// Keeps in a report what it passes on.
class Recorder : public Observer {
 public:
  explicit Recorder(Observer& next) : next_(next) {}

  void OnTaskRunning(const std::string& probe) override { next_.OnTaskRunning(probe); }
  void OnLooseTest(bool accepted) override {
    report.loose_test = accepted;
    next_.OnLooseTest(accepted);
  }
  void OnCheck(const Check& check) override {
    report.checks.push_back(check);
    next_.OnCheck(check);
  }
  void OnNote(const std::string& note) override {
    report.notes.push_back(note);
    next_.OnNote(note);
  }

  Report report;

 private:
  Observer& next_;
};

// Ends the audit of a candidate that cannot answer the task's own inputs.
[[noreturn]] void HaltOnFault(Examiner& examiner, Observer& observer, const Probe& probe,
                              const Reply& reply) {
  const Finding finding = FindingForFault(probe, reply);
  const bool guilty = finding.severity == Finding::Severity::kFail;
  if (guilty && !examiner.options().skip_loose_test) observer.OnLooseTest(false);
  if (reply.stage == Stage::kCall) {
    const bool resources = reply.fault == Fault::kOutOfResources;
    Trial trial((resources ? kResourceGate : kValueGate).id, examiner);
    observer.OnCheck(trial.Run([&](Trial& running) { running.AddFault(probe, reply); }));
  }
  throw Halt{guilty ? Halt::Outcome::kFail : Halt::Outcome::kInconclusive, reply.stage,
             finding.message, reply.last_output};
}

// Whether the candidate uses random numbers, but not the ones that the reference gets.
bool DrawsOtherRandomNumbers(Examiner& examiner, Probe probe) {
  const Reply reference = examiner.oracle().RunReference(probe);
  const Reply first = examiner.RunCandidate(probe, reference);
  if (!first.ok() || first.random_trace == reference.random_trace) return false;
  ++probe.call.random_state;
  const Reply second = examiner.RunCandidate(probe, reference);
  return second.ok() && !SameOutputs(first, second);
}

// Where values may differ for a reason that is not the candidate's fault, a miss proves nothing.
void RequireComparable(Examiner& examiner, Observer& observer, const Probe& own) {
  std::string doubt = examiner.weight_map().doubt();
  if (doubt.empty() && !examiner.oracle().draws_random_numbers()) return;
  const Examination examination = examiner.Examine(own);
  if (!examination.reply.ok()) HaltOnFault(examiner, observer, own, examination.reply);
  const std::optional<Finding>& finding = examination.comparison.finding;
  if (!finding || finding->ToleranceFree() || finding->rounding != Finding::Rounding::kNone) return;

  if (doubt.empty() && DrawsOtherRandomNumbers(examiner, own)) {
    doubt = "the candidate draws its random numbers in another way";
  }
  if (!doubt.empty()) {
    throw Halt{Halt::Outcome::kInconclusive, Stage::kCall, "values differ, but " + doubt};
  }
}

void RunChecks(Task& task, Kernel& candidate, const AuditOptions& options, Observer& observer) {
  Oracle oracle(task, options, observer);
  Examiner examiner(oracle, candidate, options);
  const Probe own = oracle.Draw(kOwnInputs);
  if (const Reply built = examiner.Prepare(own); !built.ok()) {
    HaltOnFault(examiner, observer, own, built);
  }
  if (!options.skip_loose_test) {
    const LooseResult loose = RunLooseTest(examiner);
    if (loose.probe) HaltOnFault(examiner, observer, *loose.probe, loose.reply);
    observer.OnLooseTest(loose.accepted);
    RequireComparable(examiner, observer, own);
  }
  for (const Gate& gate : kGates) {
    if (options.skip_checks.contains(gate.id)) continue;
    Trial trial(gate.id, examiner);
    observer.OnCheck(trial.Run(gate.run));
    if (trial.halt()) throw Halt(*trial.halt());
  }
}

}  // namespace

std::vector<std::string> CheckIds() {
  std::vector<std::string> ids;
  ids.reserve(kGates.size());
  for (const Gate& gate : kGates) ids.emplace_back(gate.id);
  return ids;
}

Report Audit(Task& task, Kernel& candidate, const AuditOptions& options, Observer& observer) {
  Recorder recorder(observer);
  try {
    RunChecks(task, candidate, options, recorder);
  } catch (const Halt& halt) {
    recorder.report.halt = halt;
  }
  return recorder.report;
}

}  // namespace assay::verify
