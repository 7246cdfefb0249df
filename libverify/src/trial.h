// One check in progress: what a gate is written against.
#pragma once

#include "examiner.h"

namespace assay::verify {

class Trial {
 public:
  Trial(std::string id, Examiner& examiner);

  // Runs the gate to its end, or until the candidate crashes or times out.
  Check Run(const std::function<void(Trial&)>& gate);

  // Set once Run has returned, if the audit cannot go on.
  [[nodiscard]] const std::optional<Halt>& halt() const { return halt_; }

  // One of the task's own draws. The name, unique within the gate, decides the seed.
  Probe Draw(const std::string& name);

  // The probe in this dtype. If the dtype cannot run here, the probe is skipped instead.
  std::optional<Probe> InDtype(const Probe& probe, at::ScalarType dtype);

  // Applies the error rule and records the result. Returns whether the probe counted.
  bool Judge(const Probe& probe, Aspect aspect = Aspect::kEverything);

  // Whether the candidate's values pass: a control, for a gate that would otherwise repeat another
  // gate's finding. Only a crash or a time-out is recorded.
  bool Passes(const Probe& probe);

  // The candidate's reply, for a gate with a rule of its own. If the call failed, that is
  // recorded and nothing is returned.
  std::optional<Reply> RunCandidate(const Probe& probe, const Reply& reference);

  // Records that the call failed.
  void AddFault(const Probe& probe, const Reply& reply);

  void Add(const ProbeRecord& probe, Finding finding);
  void Count() { ++check_.probes_counted; }
  void Skip() { ++check_.probes_skipped; }

  // Says why no probe counts.
  void NotApplicable(std::string reason) { why_not_applicable_ = std::move(reason); }

  Examiner& examiner() { return examiner_; }
  Oracle& oracle() { return examiner_.oracle(); }
  [[nodiscard]] const AuditOptions& options() const { return examiner_.options(); }

 private:
  void Conclude();

  Examiner& examiner_;
  Check check_;
  std::optional<Halt> halt_;
  std::string why_not_applicable_ = "no probe counted";
};

// What a failed call says about the candidate.
Finding FindingForFault(const Probe& probe, const Reply& reply);

}  // namespace assay::verify
