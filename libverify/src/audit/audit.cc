#include "assay/verify/audit.h"

#include "audit/check_list.h"
#include "trial/opening.h"

namespace assay::verify {
namespace {

// Keeps in a report what it passes on.
class Recorder : public Observer {
 public:
  explicit Recorder(Observer& next) : next_(next) {}

  void OnTaskRunning(const std::string& probe) override { next_.OnTaskRunning(probe); }
  void OnContract(const Report& found) override {
    report.contract = found.contract;
    report.inferred = found.inferred;
    next_.OnContract(found);
  }
  void OnWorkloads(const std::vector<Workload>& so_far) override {
    report.workloads = so_far;
    next_.OnWorkloads(so_far);
  }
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
[[noreturn]] void HaltOn(const Stumble& stumble, Examiner& examiner, Observer& observer) {
  const Reply& reply = stumble.reply;
  const Finding finding = FindingForFault(stumble.probe, reply);
  const bool guilty = finding.severity == Finding::Severity::kFail;
  if (guilty && !examiner.options().skip_loose_test) observer.OnLooseTest(false);
  if (reply.stage == Stage::kCall) {
    Trial trial(reply.fault == Fault::kOutOfResources ? "RES-02" : "CMP-01", examiner);
    observer.OnCheck(trial.Run([&](Trial& running) { running.AddFault(stumble.probe, reply); }));
  }
  throw Halt{guilty ? Outcome::kFail : Outcome::kInconclusive, reply.stage, finding.message,
             reply.last_output};
}

void RunChecks(Task& task, Kernel& candidate, const AuditOptions& options, Observer& observer) {
  Oracle oracle(task, options, observer);
  Examiner examiner(oracle, candidate, options);
  if (const auto stumble = Open(examiner, observer)) HaltOn(*stumble, examiner, observer);
  for (const Gate& gate : options.likeliest_first ? LikeliestFirst() : AllGates()) {
    if (options.skip_checks.contains(gate.id)) continue;
    Trial trial(gate.id, examiner);
    observer.OnCheck(trial.Run(gate.run));
    if (trial.halt()) throw Halt(*trial.halt());
  }
}

}  // namespace

std::vector<std::string> CheckIds() {
  std::vector<std::string> ids;
  ids.reserve(AllGates().size());
  for (const Gate& gate : AllGates()) ids.emplace_back(gate.id);
  return ids;
}

void FindContract(Task& task, const AuditOptions& options, Observer& observer) {
  const Oracle surveyed(task, options, observer);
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
