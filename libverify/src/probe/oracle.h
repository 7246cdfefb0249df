// The task's side of a probe: what the reference gives, what is true, and how firm the truth is.
#pragma once

#include "assay/verify/audit.h"
#include "probe/probe.h"
#include "tensors/extent.h"

namespace assay::verify {

struct Expectation {
  // The reference in the probe's own dtype. These outputs and the truth are in canonical form.
  Reply reference;
  // The same outputs from the reference in fp64, or those above where that cannot be had.
  std::vector<at::Tensor> truth;
  bool truth_is_fp64 = false;
  // For each element, how far the truth moves when the inputs move by one ulp. Empty until
  // MeasureMovement, which only a candidate that misses without it needs.
  std::vector<at::Tensor> movement;
  // For each output, if it is floating.
  std::vector<std::optional<Extent>> extents;
  // The reference's outputs as it returned them, if that is in another form.
  std::optional<Reply> as_returned;
};

// A large task has a stand-in: the same task at a smaller shape. For any other these are all alike.
enum class Size {
  // The stand-in's once it has been adopted, and otherwise the task's own.
  kUsual,
  kFull,
  // The stand-in's. Probes at other shapes start from it.
  kSmall,
};

struct StandIn {
  Sizes changes;
  Setup setup;
  std::vector<Weight> weights;
};

// What is found out about a task before any check. No candidate has a part in it.
struct Plan {
  std::shared_ptr<Terms> terms = std::make_shared<Terms>();
  at::ScalarType dtype = at::kFloat;
  bool random = false;
  bool elementwise = false;
  bool use_fp64 = true;
  bool large = false;
  bool asks_for_gradients = false;
  std::optional<StandIn> stand_in;
  std::vector<std::vector<int64_t>> own_output_shapes;
  std::vector<double> own_scales;
  // Of the calls that were waited for.
  double fastest_call_seconds = std::numeric_limits<double>::infinity();
  // The most that ExpectToNeed has heard.
  int64_t bytes = 0;
  std::string note;
};

class Oracle {
 public:
  // Throws Halt if the task is defective or cannot run here.
  Oracle(Task& task, const AuditOptions& options, Observer& observer);

  // One of the task's own draws, with the weights that the reference was built with.
  Probe Draw(const std::string& name, Size size = Size::kUsual);

  [[nodiscard]] const std::optional<StandIn>& stand_in() const { return plan_.stand_in; }
  // From now on the stand-in's shape counts as the task's own.
  void AdoptStandIn() { stand_in_adopted_ = true; }

  [[nodiscard]] const Terms& terms() const { return *plan_.terms; }
  [[nodiscard]] const AuditOptions& options() const { return options_; }
  void Note(const std::string& note) { observer_.OnNote(note); }

  // For a probe whose inputs or outputs have so many bytes. See AuditOptions::expect_to_need.
  void ExpectToNeed(int64_t bytes);

  // The probe with the weights that its setup gives, unless the reference refuses that.
  std::optional<Probe> WithItsModule(Probe probe);

  // These run the functions of the task's Declaration. A draw is absent if the task cannot make it.
  std::optional<Probe> DrawWorkload(const std::string& name, size_t workload);
  std::optional<Probe> DrawnAt(Probe probe, const Sizes& sizes);
  bool Accepts(const Probe& probe, size_t workload, const Reply& expected, const Reply& got);
  // Whether the probe's outputs have a canonical form, and a reply with them in it.
  [[nodiscard]] bool HasCanonicalForm(const Probe& probe) const;
  Reply InCanonicalForm(const Probe& probe, Reply reply);
  // The same for the candidate's reply.
  Reply AnswerInCanonicalForm(Probe probe, Reply reply);

  // Whether the reference builds this weight the same under another seed.
  bool IsConstant(const std::string& weight_name);

  // Throws ContextLost, or as AuditOptions::make_room says.
  Reply RunReference(const Probe& probe);

  // Spares the next RunReference its work, if that is on the very same call.
  void Remember(const Probe& probe, Reply reply) { remembered_ = {probe.call, std::move(reply)}; }

  // Does work that runs the reference on this probe, and waits for the device only at its end. On a
  // card that jobs share, each wait costs a turn on it.
  void WaitingOnce(const Probe& probe, const std::function<void()>& work);

  // Absent if the probe is no evidence: the reference refuses it, or disagrees with the truth
  // about what is finite. `before_truth` is given the reference's answer in its own dtype.
  std::optional<Expectation> Expect(const Probe& probe,
                                    const std::function<void(const Reply&)>& before_truth = {});

  // Whether even the fastest call of the reference has taken long beside a wait for the device.
  [[nodiscard]] bool IsSlow() const;
  // At the task's own shape, or its stand-in's.
  [[nodiscard]] double fastest_call_seconds() const { return plan_.fastest_call_seconds; }

  // The dtype of the first floating input, else of the first floating output, else fp32.
  [[nodiscard]] at::ScalarType dtype() const { return plan_.dtype; }
  // How many runs of the reference have not fitted the device.
  [[nodiscard]] int misfits() const { return misfits_; }
  [[nodiscard]] bool draws_random_numbers() const { return plan_.random; }
  [[nodiscard]] const std::vector<std::vector<int64_t>>& own_output_shapes() const {
    return plan_.own_output_shapes;
  }
  [[nodiscard]] bool HasOwnOutputShapes(const Reply& reply) const;
  // The scale of each output on the task's own inputs.
  [[nodiscard]] const std::vector<double>& own_scales() const { return plan_.own_scales; }

 private:
  Arguments FromTask(const std::function<Arguments()>& source);
  [[nodiscard]] Probe Blank(const std::string& name) const;
  // Takes the inputs from autograd, and fills each output buffer with the same junk.
  void Adopt(Probe& probe, Arguments inputs) const;
  Reply RunHook(const std::string& probe_name, const std::function<void()>& hook);
  void ExpectToNeed(const std::vector<at::Tensor>& tensors);
  Reply Watched(const std::string& probe_name, const std::function<Reply()>& work);
  // Likewise, for work that the probe can do without.
  Reply Attempted(const std::string& probe_name, const std::function<Reply()>& work);
  [[nodiscard]] Probe InFp64(Probe probe) const;
  Reply RunUnwatched(Call call);
  std::optional<Expectation> ExpectNow(const Probe& probe,
                                       const std::function<void(const Reply&)>& before_truth);
  // Returns the task's own inputs, at the stand-in's size if it has one, and the reference's reply.
  std::pair<Probe, Reply> SizeUp();
  void ReadMeanings();
  void FindTruth(const Probe& own, const Reply& first);
  void Survey();
  void Follow(const Plan& plan);

  Task& task_;
  const AuditOptions& options_;
  Observer& observer_;
  Plan plan_;
  Setup setup_;
  std::vector<Weight> weights_;
  // Found when first asked for.
  std::optional<std::set<std::string>> constants_;
  int misfits_ = 0;
  bool waiting_once_ = false;
  std::optional<std::pair<Call, Reply>> remembered_;
  bool fp64_fits_when_large_ = true;
  bool stand_in_adopted_ = false;
};

std::vector<at::Tensor> ValuesOf(const Reply& reply);

// The reply as its own truth.
Expectation AsExpectation(const Reply& reply);

// Whether the call succeeded, with outputs of these tensors' shapes.
bool SameShapes(const Reply& reply, const std::vector<at::Tensor>& tensors);

// Whether both hold the same outputs, bit for bit.
bool SameOutputs(const Reply& left, const Reply& right);

}  // namespace assay::verify
