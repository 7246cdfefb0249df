// What the Oracle finds out about a task before any check.
#include "probe/axis_search.h"
#include "probe/dependence.h"
#include "probe/resize.h"
#include "probe/setting_search.h"
#include "probe/stand_in.h"

namespace assay::verify {
namespace {

[[noreturn]] void RejectTask(const std::string& why) {
  throw Halt{Outcome::kTaskDefect, Stage::kTask, why};
}

// Those that are further from the truth than their own dtype would let a kernel be.
std::set<int> RoundedOutputs(const Expectation& own) {
  constexpr double kEpsilons = 32;
  std::set<int> rounded;
  for (int i = 0; i < std::ssize(own.extents); ++i) {
    const std::optional<Extent>& extent = own.extents[i];
    const at::ScalarType dtype = own.reference.outputs[i].value.scalar_type();
    if (extent && extent->reference_error > kEpsilons * FormatOf(dtype).epsilon * extent->scale)
      rounded.insert(i);
  }
  return rounded;
}

}  // namespace

std::pair<Probe, Reply> Oracle::SizeUp() {
  const auto answer = [this](const Probe& probe) {
    ExpectToNeed(probe.call.inputs.tensors);
    Reply reply = RunReference(probe);
    if (!reply.ok()) throw HaltForTaskFault(reply.fault, reply.error);
    if (reply.outputs.empty()) RejectTask("the reference returns no tensor");
    ExpectToNeed(ValuesOf(reply));
    return reply;
  };
  Probe own = Draw(kOwnInputs);
  *terms_ = Bind(task_.Declared(), setup_.constructor, own.call.inputs);
  Adopt(own, own.call.inputs);
  int draws = 0;
  InferFromDraws(*terms_, own.call.inputs,
                 [&] { return Draw(c10::str("survey/again-", draws++)).call.inputs; });
  if (asks_for_gradients_ && !terms_->used.backward) terms_->used.backward = true;

  Reply first = answer(own);
  if (const Reply formed = InCanonicalForm(own, first); formed.ok() && !formed.outputs.empty()) {
    for (const Output& output : formed.outputs) own_scales_.push_back(Scale(output.value));
  } else {
    RejectTask(formed.ok() ? "canonical returns no tensor" : "canonical raised " + formed.error);
  }
  ReadMeanings();
  const int64_t elements = ElementsOf(own, first);
  own.large = large_ = elements > options_.large_task_elements;
  if (large_) first = {};
  *terms_ = WithAxesFound(*this, own, elements);
  if (!large_) return {own, first};
  stand_in_ = FindStandIn(*this, own, elements, options_.large_task_elements);
  if (stand_in_) own = Draw(kOwnInputs, Size::kSmall);
  return {own, answer(own)};
}

void Oracle::FindTruth(const Probe& own, const Reply& first) {
  Probe reseeded = own;
  ++reseeded.call.random_state;
  random_ = !SameOutputs(first, RunReference(reseeded)) && SameOutputs(first, RunReference(own));
  if (random_) {
    use_fp64_ = false;
    return observer_.OnNote("the task draws random numbers, so its own dtype stands in for fp64");
  }
  Probe wide = InFp64(own);
  wide.name = "own-inputs-in-fp64";
  const Reply truth = RunReference(wide);
  use_fp64_ = SameShapes(truth, ValuesOf(first));
  if (!use_fp64_) observer_.OnNote("the task cannot run in fp64, so its own dtype stands in");
  if (terms_->used.rounds_to.empty()) terms_->used.rounds_to = truth.rounds_to;
}

void Oracle::Survey() {
  const auto [own, first] = SizeUp();
  if (DependsOnFreshMemory(*this, own, first))
    RejectTask("the reference reads memory that nothing has written");
  std::vector<at::Tensor> tensors = own.call.inputs.tensors;
  for (const Output& output : first.outputs) {
    tensors.push_back(output.value);
    own_output_shapes_.push_back(output.value.sizes().vec());
  }
  const auto floating = std::find_if(tensors.begin(), tensors.end(), IsVariable);
  if (floating != tensors.end()) dtype_ = floating->scalar_type();
  elementwise_ = IsElementwise(*this, own, first);
  FindTruth(own, first);
  *terms_ = WithSettingsFound(*this, own, first);
  observer_.OnContract(terms_->Summary());

  const std::optional<Expectation> expectation = Expect(own);
  if (expectation && !terms_->used.rounds_to.empty())
    terms_->rounded_outputs = RoundedOutputs(*expectation);
  if (expectation && !random_ && !DependsOnInput(*this, own, *expectation))
    RejectTask("the reference gives one answer whatever the input");
}

}  // namespace assay::verify
