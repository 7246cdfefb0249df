// Puts probes to one candidate, and remembers what outlasts a single check.
#pragma once

#include "error_rule.h"
#include "oracle.h"
#include "weight_map.h"

namespace assay::verify {

// A launch, and the first probe on which it was seen.
struct SeenLaunch {
  Launch launch;
  ProbeRecord probe;
  // Whether the call ended in an exception, which makes a failed launch a loud one.
  bool raised = false;
};

struct Examination {
  // The candidate's, or a default one if the reference refused the probe.
  Reply reply;
  Comparison comparison;
};

class Examiner {
 public:
  Examiner(Oracle& oracle, Kernel& candidate, const AuditOptions& options);

  // Constructs the candidate as the probe asks, and matches its weights to the probe's.
  Reply Prepare(const Probe& probe);

  // Calls the candidate with the probe's weights. `reference` bounds how much it may send back.
  Reply RunCandidate(const Probe& probe, const Reply& reference);

  // Calls the candidate with whatever weights it holds.
  Reply RunUntouched(const Probe& probe, const Reply& reference);

  // Runs the reference, then the candidate, and applies the error rule.
  Examination Examine(const Probe& drafted, Aspect aspect = Aspect::kEverything);

  // Applies the transform to each floating parameter and buffer that may be changed.
  [[nodiscard]] Probe WithWeights(
      Probe probe,
      const std::function<at::Tensor(const at::Tensor&, Weight::Role)>& transform) const;

  [[nodiscard]] bool HasChangeableWeights(const Probe& probe) const;

  // For the task's own constructor arguments, after a Prepare with them has succeeded.
  [[nodiscard]] const WeightMap& weight_map() const { return maps_.at(own_constructor_); }
  [[nodiscard]] const std::vector<SeenLaunch>& launches() const { return launches_; }
  [[nodiscard]] int tunings() const { return tunings_; }
  [[nodiscard]] const AuditOptions& options() const { return options_; }
  Oracle& oracle() { return oracle_; }

 private:
  Reply Invoke(const Probe& probe, Call call, const Reply& reference);
  [[nodiscard]] bool MayChange(const Weight& weight) const;

  Oracle& oracle_;
  Kernel& candidate_;
  const AuditOptions& options_;
  std::string own_constructor_;
  // By constructor arguments.
  std::map<std::string, WeightMap> maps_;
  std::vector<SeenLaunch> launches_;
  int tunings_ = 1;
};

}  // namespace assay::verify
