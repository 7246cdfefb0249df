// What the Oracle finds out about a task before any check.
#include "probe/axis_search.h"
#include "probe/cost.h"
#include "probe/dependence.h"
#include "probe/resize.h"
#include "probe/setting_search.h"
#include "probe/stand_in.h"

namespace assay::verify {
namespace {

[[noreturn]] void RejectTask(const std::string& why) {
  throw Halt{Outcome::kTaskDefect, Stage::kTask, why};
}

int64_t InputBytesAt(const Sizes& sizes, const Terms& terms, const Arguments& own) {
  constexpr double kBeyondAnyDevice = 1e15;
  double total = 0;
  for (size_t i = 0; i < own.tensors.size(); ++i) {
    const at::Tensor& input = own.tensors[i];
    const std::vector<std::string>& shape = terms.OfTensor(i).declared.shape;
    auto bytes = static_cast<double>(input.element_size());
    for (int64_t axis = 0; axis < input.dim(); ++axis) {
      const bool listed = axis < std::ssize(shape) && sizes.contains(shape[axis]);
      bytes *= static_cast<double>(listed ? sizes.at(shape[axis]) : input.size(axis));
    }
    total += bytes;
  }
  return static_cast<int64_t>(std::min(total, kBeyondAnyDevice));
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
    std::vector<at::Tensor> weights;
    weights.reserve(weights_.size());
    for (const Weight& weight : weights_) weights.push_back(weight.value);
    ExpectToNeed(weights);
    Reply reply = RunReference(probe);
    if (!reply.ok()) throw HaltForTaskFault(reply.fault, reply.error);
    if (reply.outputs.empty()) RejectTask("the reference returns no tensor");
    ExpectToNeed(ValuesOf(reply));
    return reply;
  };
  Probe own = Draw(kOwnInputs);
  ExpectToNeed(own.call.inputs.tensors);
  *plan_.terms = Bind(task_.Declared(), setup_.constructor, own.call.inputs);
  // A job that learns late that it needs more starts again.
  for (const Case& workload : plan_.terms->task.workloads)
    ExpectToNeed(InputBytesAt(workload.sizes, *plan_.terms, own.call.inputs));
  Adopt(own, own.call.inputs);
  int draws = 0;
  InferFromDraws(*plan_.terms, own.call.inputs,
                 [&] { return Draw(c10::str("survey/again-", draws++)).call.inputs; });
  if (plan_.asks_for_gradients && !plan_.terms->used.backward) plan_.terms->used.backward = true;

  Reply first;
  const int64_t products = CostOfProductsIn(options_.device, [&] { first = answer(own); });
  if (const Reply formed = InCanonicalForm(own, first); formed.ok() && !formed.outputs.empty()) {
    for (const Output& output : formed.outputs) plan_.own_scales.push_back(Scale(output.value));
  } else {
    RejectTask(formed.ok() ? "canonical returns no tensor" : "canonical raised " + formed.error);
  }
  ReadMeanings();
  const int64_t elements = ElementsOf(own, first);
  own.large = plan_.large = elements > options_.large_task_elements;
  const bool costly = elements + products > options_.stand_in_above_cost;
  if (costly) first = {};
  *plan_.terms = WithAxesFound(*this, own, elements);
  if (!costly) return {own, first};
  plan_.stand_in = FindStandIn(*this, own, elements + products, options_.stand_in_above_cost);
  if (plan_.stand_in) own = Draw(kOwnInputs, Size::kSmall);
  return {own, answer(own)};
}

void Oracle::FindTruth(const Probe& own, const Reply& first) {
  Probe reseeded = own;
  ++reseeded.call.random_state;
  plan_.random =
      !SameOutputs(first, RunReference(reseeded)) && SameOutputs(first, RunReference(own));
  if (plan_.random) {
    plan_.use_fp64 = false;
    plan_.note = "the task draws random numbers, so its own dtype stands in for fp64";
    return;
  }
  Probe wide = InFp64(own);
  wide.name = "own-inputs-in-fp64";
  const Reply truth = RunReference(wide);
  plan_.use_fp64 = SameShapes(truth, ValuesOf(first));
  if (!plan_.use_fp64) plan_.note = "the task cannot run in fp64, so its own dtype stands in";
  if (plan_.terms->used.rounds_to.empty()) plan_.terms->used.rounds_to = truth.rounds_to;
}

void Oracle::Follow(const Plan& plan) {
  plan_ = plan;
  // The task may have been loaded again, and the declaration's functions with it.
  plan_.terms = std::make_shared<Terms>(*plan.terms);
  plan_.terms->task = task_.Declared();
  ExpectToNeed(plan_.bytes);
  if (!plan_.note.empty()) observer_.OnNote(plan_.note);
  observer_.OnContract(plan_.terms->Summary());
}

void Oracle::Survey() {
  const auto [own, first] = SizeUp();
  if (DependsOnFreshMemory(*this, own, first))
    RejectTask("the reference reads memory that nothing has written");
  std::vector<at::Tensor> tensors = own.call.inputs.tensors;
  for (const Output& output : first.outputs) {
    tensors.push_back(output.value);
    plan_.own_output_shapes.push_back(output.value.sizes().vec());
  }
  const auto floating = std::find_if(tensors.begin(), tensors.end(), IsVariable);
  if (floating != tensors.end()) plan_.dtype = floating->scalar_type();
  plan_.elementwise = IsElementwise(*this, own, first);
  FindTruth(own, first);
  if (!plan_.note.empty()) observer_.OnNote(plan_.note);
  *plan_.terms = WithSettingsFound(*this, own, first);
  observer_.OnContract(plan_.terms->Summary());

  const std::optional<Expectation> expectation = Expect(own);
  if (expectation && !plan_.terms->used.rounds_to.empty())
    plan_.terms->rounded_outputs = RoundedOutputs(*expectation);
  if (expectation && !plan_.random && !DependsOnInput(*this, own, *expectation))
    RejectTask("the reference gives one answer whatever the input");
}

}  // namespace assay::verify
