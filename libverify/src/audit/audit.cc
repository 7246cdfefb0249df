#include "assay/verify/audit.h"

#include "assay/verify/local_kernel.h"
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

// Notes the tensors of a candidate's for which PyTorch has only some of its operators.
class OddTensorWatch : public Kernel {
 public:
  OddTensorWatch(Kernel& candidate, Oracle& oracle) : candidate_(candidate), oracle_(oracle) {}

  Reply Build(const Setup& setup, int64_t max_bytes) override {
    return Noted(candidate_.Build(setup, max_bytes));
  }
  Reply Run(const Call& call) override { return Noted(candidate_.Run(call)); }
  void Anticipate(const Call& call) override { candidate_.Anticipate(call); }
  void Begin(const Call& call) override { candidate_.Begin(call); }

  // For a failure of one of the judge's operators. Throws Halt if there was a tensor that the task
  // gives no cause for.
  void Blame() {
    if (odd_.empty()) return;
    if (!usual_) {
      const Probe own = oracle_.Draw(kOwnInputs);
      usual_.emplace();
      for (const Weight& weight : own.call.weights) usual_->insert(KindOf(weight.value));
      for (const at::Tensor& input : own.call.inputs.tensors) usual_->insert(KindOf(input));
      for (const Output& output : oracle_.RunReference(own).outputs)
        usual_->insert(KindOf(output.value));
    }
    for (const std::string& kind : odd_) {
      if (usual_->contains(kind)) continue;
      throw Halt{Outcome::kFail, Stage::kCall,
                 "it holds or returns a tensor " + kind + ", which cannot be compared"};
    }
  }

 private:
  static std::string KindOf(const at::Tensor& tensor) {
    return tensor.is_meta() ? "without data" : "of " + DtypeName(tensor.scalar_type());
  }

  void Note(const at::Tensor& tensor) {
    const at::ScalarType dtype = tensor.scalar_type();
    if (tensor.is_meta() || tensor.is_complex() || c10::isBarebonesUnsignedType(dtype) ||
        (tensor.is_floating_point() && !IsVariable(tensor)))
      odd_.insert(KindOf(tensor));
  }

  Reply Noted(Reply reply) {
    for (const Weight& weight : reply.weights) Note(weight.value);
    for (const Output& output : reply.outputs) Note(output.value);
    // On a card, to cast this one would not throw, but end the judge's context.
    if (odd_.contains("of " + DtypeName(at::kFloat4_e2m1fn_x2))) Blame();
    return reply;
  }

  Kernel& candidate_;
  Oracle& oracle_;
  std::set<std::string> odd_;
  // The kinds that the task has, once they are needed.
  std::optional<std::set<std::string>> usual_;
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

void RunChecks(Oracle& oracle, Kernel& candidate, const AuditOptions& options, Observer& observer) {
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
    Oracle oracle(task, options, recorder);
    OddTensorWatch watched(candidate, oracle);
    try {
      RunChecks(oracle, watched, options, recorder);
    } catch (const c10::Error& error) {
      if (!IsOutOfMemory(error)) watched.Blame();
      throw;
    }
  } catch (const Halt& halt) {
    recorder.report.halt = halt;
  }
  return recorder.report;
}

}  // namespace assay::verify
