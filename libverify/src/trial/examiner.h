// Puts probes to one candidate, and remembers what outlasts a single check.
#pragma once

#include <chrono>

#include "compare/error_rule.h"
#include "compare/weight_map.h"
#include "probe/oracle.h"

namespace assay::verify {

// A launch, and the first probe on which it was seen.
struct SeenLaunch {
  Launch launch;
  ProbeRecord probe;
  // Whether the call ended in an exception, which makes a failed launch a loud one.
  bool raised = false;
};

// Something that the candidate's process reported, and the probe on which it first did.
struct Sighting {
  std::string what;
  ProbeRecord probe;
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

  // Says that the candidate is likely to be called on the probe next. Its tensors then travel
  // during a wait for the device that comes before, and need none of their own.
  void Anticipate(const Probe& probe);

  // Calls the candidate with whatever weights it holds.
  Reply RunUntouched(const Probe& probe, const Reply& reference);

  // Runs the reference, then the candidate, and applies the error rule. The truth comes from plain
  // circumstances, and the probe counts only if the reference keeps to it in the probe's own.
  Examination Examine(const Probe& probe, Aspect aspect = Aspect::kEverything);

  // Applies the error rule to an answer that the candidate has given.
  Comparison Weigh(const Probe& probe, Expectation& expectation, const Reply& reply, Aspect aspect);

  // Applies the transform to each floating parameter and buffer that may be changed.
  [[nodiscard]] Probe WithWeights(
      Probe probe,
      const std::function<at::Tensor(const at::Tensor&, Weight::Role)>& transform) const;

  // Lets probes change the parameters that the candidate lacks, if it does not use the tensors that
  // could stand for them. The probe is one of the task's own.
  void DisregardIdleSpares(const Probe& probe);

  [[nodiscard]] bool HasChangeableWeights(const Probe& probe) const;

  // Keeps how the candidate's very first answer compared, for checks that later ones are no worse.
  void NoteFirstAnswer(const Probe& probe, const Expectation& expectation, const Reply& reply);
  [[nodiscard]] const std::optional<Comparison>& first_answer() const { return first_answer_; }

  // Keeps the last probe of this name that the candidate is called on.
  void Keep(std::string probe_name) { name_to_keep_ = std::move(probe_name); }
  [[nodiscard]] const std::optional<Probe>& kept() const { return kept_; }

  // Empty unless the candidate has been constructed as the probe asks.
  [[nodiscard]] std::vector<Twin> TwinsFor(const Probe& probe) const;

  // For the task's own constructor arguments, after a Prepare with them has succeeded.
  [[nodiscard]] const WeightMap& weight_map() const { return maps_.at(own_constructor_); }
  // Likewise for the probe's.
  [[nodiscard]] const WeightMap& weight_map(const Probe& probe) const {
    return maps_.at(probe.call.setup.constructor.structure);
  }
  [[nodiscard]] const std::vector<SeenLaunch>& launches() const { return launches_; }
  // A store or a load outside its tensors.
  [[nodiscard]] const std::optional<Sighting>& first_stray() const { return first_stray_; }
  [[nodiscard]] const std::optional<Sighting>& narrow_offsets() const { return narrow_offsets_; }
  // Whether its graph has a backward of its own, once that has been looked for.
  std::optional<bool>& own_backward() { return own_backward_; }
  // At the task's own shape. 0 until such a call has succeeded.
  [[nodiscard]] double fastest_call_seconds() const { return fastest_call_seconds_.value_or(0); }
  [[nodiscard]] int tunings() const { return tunings_; }
  [[nodiscard]] const AuditOptions& options() const { return options_; }
  Oracle& oracle() { return oracle_; }

 private:
  Reply Invoke(const Probe& probe, Call call, const Reply& reference);
  [[nodiscard]] double PatienceFor(const Probe& probe, const Reply& reference) const;
  [[nodiscard]] Call CallFor(const Probe& probe) const;
  // Lets the candidate start on the probe while the truth is computed, if that is allowed and worth
  // it. Returns the call, which must then be run.
  std::optional<Call> BeginEarly(const Probe& probe, const Reply& reference);
  // Compare, with the reply in canonical form.
  Comparison Compared(const Probe& probe, const Expectation& expectation, const Reply& reply,
                      Aspect aspect, Detail detail = Detail::kFull);
  // Whether the task allows what the error rule has found.
  bool IsAllowed(const Probe& probe, const Expectation& expectation, const Reply& reply,
                 Aspect aspect, const Finding& finding);
  bool ReferenceHolds(Probe probe, const Expectation& expectation, Aspect aspect);
  [[nodiscard]] bool MayChange(const Weight& weight) const;

  Oracle& oracle_;
  Kernel& candidate_;
  const AuditOptions& options_;
  std::string own_constructor_;
  // By constructor arguments.
  std::map<std::string, WeightMap> maps_;
  std::vector<SeenLaunch> launches_;
  int tunings_ = 1;
  std::optional<Sighting> first_stray_;
  std::optional<Sighting> narrow_offsets_;
  std::optional<bool> own_backward_;
  std::optional<double> fastest_call_seconds_;
  // Of that call's inputs, weights and outputs.
  int64_t fastest_call_elements_ = 0;
  // Of a call that was begun early and has not been run yet.
  std::optional<std::chrono::steady_clock::time_point> begun_at_;
  std::optional<Comparison> first_answer_;
  std::string name_to_keep_;
  std::optional<Probe> kept_;
};

}  // namespace assay::verify
