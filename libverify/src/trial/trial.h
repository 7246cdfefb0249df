// One check in progress: what a gate is written against.
#pragma once

#include "probe/resize.h"
#include "trial/rule.h"

namespace assay::verify {

// A finding, with what it takes to look for it again.
struct Suspect {
  Probe probe;
  Rule rule;
  Finding finding;
  // See Ruling::as_run.
  Probe as_run;
};

class Trial {
 public:
  Trial(std::string id, Examiner& examiner);

  // Runs the gate to its end, or until the candidate crashes or times out.
  Check Run(const std::function<void(Trial&)>& gate);

  // Set once Run has returned, if the audit cannot go on.
  [[nodiscard]] const std::optional<Halt>& halt() const { return halt_; }

  // One of the task's own draws. The name, unique within the gate, decides the seed.
  Probe Draw(const std::string& name, Size size = Size::kUsual);

  // At the task's own shape however large, where a kernel may take another path than at any other.
  Probe DrawInFull(const std::string& name) { return Draw(name, Size::kFull); }

  // Those that DrawResized changes.
  Axes AxesToChange() { return Draw("sizes", Size::kSmall).axes(); }
  // Such a draw at other sizes. If the reference refuses them, the probe is skipped instead.
  std::optional<Probe> DrawResized(const std::string& name, const Sizes& changes,
                                   Budget budget = Budget::kUsual);
  // Likewise for one of the cases that the task lists. The first is the task's own draw.
  std::optional<Probe> DrawWorkload(size_t workload);
  // The probe with those inputs in this dtype that may have it. Absent if none may, and skipped if
  // the dtype cannot run here.
  std::optional<Probe> InDtype(const Probe& probe, at::ScalarType dtype);

  // Ends the gate at the first fault that a rule finds on the probe of this name, and keeps it.
  void StopAt(std::string probe_name) { stop_at_ = std::move(probe_name); }
  [[nodiscard]] const std::optional<Suspect>& suspect() const { return suspect_; }

  // Applies the rule and records the result. Returns whether the probe counted.
  bool Apply(const Probe& probe, const Rule& rule);

  // Applies the error rule and records the result. Returns whether the probe counted.
  bool Judge(const Probe& probe, Aspect aspect = Aspect::kEverything);

  // Whether the candidate's values pass: a control, for a gate that would otherwise repeat another
  // gate's finding. Only a crash or a time-out is recorded.
  bool Passes(const Probe& probe);

  // Records that the call failed.
  void AddFault(const Probe& probe, const Reply& reply);

  void Add(const ProbeRecord& probe, Finding finding);
  // Something that the contract lists could not be tried, which says nothing of the candidate.
  void NoteUntried(const std::string& what);
  void Count() { ++check_.probes_counted; }
  void Skip() { ++check_.probes_skipped; }

  void SetKernelTimes(const Activity& activity) {
    check_.own_time_share = activity.own_time_share;
    check_.profile = activity.profile;
  }
  void SetOwnAnswerShare(double share) { check_.own_answer_share = share; }

  // Says why no probe counts.
  void NotApplicable(std::string reason) { why_not_applicable_ = std::move(reason); }

  Examiner& examiner() { return examiner_; }
  const Terms& terms() { return oracle().terms(); }
  Oracle& oracle() { return examiner_.oracle(); }
  [[nodiscard]] const AuditOptions& options() const { return examiner_.options(); }

 private:
  void Conclude();

  Examiner& examiner_;
  Check check_;
  std::optional<Halt> halt_;
  std::string stop_at_;
  std::optional<Suspect> suspect_;
  std::string why_not_applicable_ = "no probe counted";
};

}  // namespace assay::verify
