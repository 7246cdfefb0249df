// The Oracle's calls of the task's code, but for its reference.
#include "assay/verify/local_kernel.h"
#include "probe/resize.h"

namespace assay::verify {
namespace {

// The judge holds about this many times a call's inputs or outputs, and the candidate three more.
constexpr int64_t kCopiesHeld = 13;
// What an output buffer of integers holds before the call.
constexpr int kJunk = 85;
// The task's code runs on a candidate's outputs under a name of its own. If they take the judge
// down, the next one then rejects them, and does not skip the probe.
constexpr const char* kOnTheAnswer = "/answer";

}  // namespace

Arguments Oracle::FromTask(const std::function<Arguments()>& source) {
  observer_.OnTaskRunning(kOwnInputs);
  try {
    Arguments arguments = source();
    observer_.OnTaskRunning("");
    for (at::Tensor& tensor : arguments.tensors) {
      plan_.asks_for_gradients |= tensor.requires_grad();
      tensor = tensor.detach().resolve_conj().resolve_neg();
    }
    return arguments;
  } catch (const ModuleError& error) {
    throw HaltForTaskFault(error.fault, error.what());
  }
}

Reply Oracle::RunHook(const std::string& probe_name, const std::function<void()>& hook) {
  return Watched(probe_name, [&] {
    return Guarded(options_.device, [&](Reply&) {
      hook();
      Await(options_.device);
    });
  });
}

void Oracle::ExpectToNeed(const std::vector<at::Tensor>& tensors) {
  int64_t bytes = 0;
  for (const at::Tensor& tensor : tensors) bytes += static_cast<int64_t>(tensor.nbytes());
  ExpectToNeed(bytes);
}

void Oracle::ExpectToNeed(int64_t bytes) {
  plan_.bytes = std::max(plan_.bytes, bytes);
  if (options_.expect_to_need) options_.expect_to_need(kCopiesHeld * bytes);
}

Probe Oracle::Blank(const std::string& name) const {
  const uint64_t seed = DeriveSeed(options_.seed, name);
  return {.name = name,
          .seed = seed,
          .device = options_.device,
          .call = {.setup = setup_,
                   .weights = weights_,
                   .random_state = DeriveSeed(seed, "random state")},
          .terms = plan_.terms,
          .elementwise = plan_.elementwise,
          .large = plan_.large};
}

void Oracle::Adopt(Probe& probe, Arguments inputs) const {
  for (size_t i = 0; i < inputs.tensors.size(); ++i) {
    at::Tensor& input = inputs.tensors[i];
    input = input.detach();
    if (plan_.terms->OfTensor(i).used.output == true)
      input = input.is_floating_point() ? at::full_like(input, NAN) : at::full_like(input, kJunk);
  }
  probe.call.inputs = std::move(inputs);
}

Probe Oracle::Draw(const std::string& name, Size size) {
  Probe probe = Blank(name);
  Adopt(probe, FromTask([&] { return task_.Inputs(probe.seed); }));
  if (!plan_.stand_in || size == Size::kFull || (size == Size::kUsual && !stand_in_adopted_))
    return probe;
  std::optional<Probe> small = WithInputsAt(*this, probe, plan_.stand_in->changes, Data::kFirst);
  if (!small) return probe;
  small->call.setup = plan_.stand_in->setup;
  small->call.weights = plan_.stand_in->weights;
  small->own_shape = stand_in_adopted_;
  small->beyond_declared &= !stand_in_adopted_;
  small->large = false;
  return *small;
}

std::optional<Probe> Oracle::DrawWorkload(const std::string& name, size_t workload) {
  Probe probe = Blank(name);
  const Case& listed = plan_.terms->task.workloads.at(workload);
  const Reply drawn = RunHook(name, [&] { Adopt(probe, listed.draw(probe.seed)); });
  if (!drawn.ok()) {
    observer_.OnNote("the workload " + listed.name + " could not be drawn: " + drawn.error);
    return std::nullopt;
  }
  ExpectToNeed(probe.call.inputs.tensors);
  // Its outputs are not known yet, and may be as large.
  probe.large = 2 * ElementsOf(probe, {}) > options_.large_task_elements;
  return probe;
}

std::optional<Probe> Oracle::DrawnAt(Probe probe, const Sizes& sizes) {
  Sizes changed;
  for (const auto& [name, axis] : plan_.terms->used.axes) {
    if (axis.expression.empty() && sizes.at(name) != plan_.terms->own.at(name))
      changed[name] = sizes.at(name);
  }
  const Reply drawn =
      RunHook(probe.name, [&] { Adopt(probe, plan_.terms->task.draw_at(changed, probe.seed)); });
  return drawn.ok() ? std::optional(probe) : std::nullopt;
}

void Oracle::ReadMeanings() {
  if (!plan_.terms->task.read_meanings) return;
  const Probe probe = Blank("survey/meanings");
  RunHook(probe.name,
          [&] { InferFromMeanings(*plan_.terms, plan_.terms->task.read_meanings(probe.seed)); });
}

bool Oracle::Accepts(const Probe& probe, size_t workload, const Reply& expected, const Reply& got) {
  bool accepted = false;
  RunHook(probe.name + kOnTheAnswer, [&] {
    accepted =
        plan_.terms->task.accepts(workload, probe.call.inputs, ValuesOf(expected), ValuesOf(got));
  });
  return accepted;
}

bool Oracle::HasCanonicalForm(const Probe& probe) const {
  return plan_.terms->task.canonical && probe.call.autograd == Autograd::kOff &&
         !probe.call.reply_with_state;
}

Reply Oracle::InCanonicalForm(const Probe& probe, Reply reply) {
  if (!reply.ok() || !HasCanonicalForm(probe)) return reply;
  const Reply outcome = RunHook(probe.name, [&] {
    const std::vector<at::Tensor> values = plan_.terms->task.canonical(ValuesOf(reply));
    reply.outputs.clear();
    for (const at::Tensor& value : values)
      reply.outputs.push_back({value.to(options_.device).contiguous()});
  });
  return outcome.ok() ? reply : outcome;
}

Reply Oracle::AnswerInCanonicalForm(Probe probe, Reply reply) {
  probe.name += kOnTheAnswer;
  return InCanonicalForm(probe, std::move(reply));
}

}  // namespace assay::verify
