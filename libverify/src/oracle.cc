#include "oracle.h"

#include <chrono>
#include <limits>

#include "assay/verify/local_kernel.h"
#include "dependence.h"

namespace assay::verify {
namespace {

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();
constexpr const char* kReferenceOutOfMemory = "the reference ran out of device memory";

std::vector<at::Tensor> ValuesOf(const Reply& reply) {
  std::vector<at::Tensor> values;
  values.reserve(reply.outputs.size());
  for (const Output& output : reply.outputs) values.push_back(output.value);
  return values;
}

}  // namespace

Halt HaltForTaskFault(Fault fault, const std::string& error) {
  if (fault == Fault::kOutOfMemory) throw std::runtime_error(kReferenceOutOfMemory);
  if (fault == Fault::kUnsupported) {
    return {Halt::Outcome::kInconclusive, Stage::kTask, "the task cannot run here: " + error};
  }
  return {Halt::Outcome::kTaskDefect, Stage::kTask, "the task raised " + error};
}

bool SameShapes(const Reply& reply, const std::vector<at::Tensor>& tensors) {
  return reply.ok() && std::equal(reply.outputs.begin(), reply.outputs.end(), tensors.begin(),
                                  tensors.end(), [](const Output& output, const at::Tensor& other) {
                                    return output.value.sizes() == other.sizes();
                                  });
}

bool SameOutputs(const Reply& left, const Reply& right) {
  if (!right.ok() || !SameShapes(left, ValuesOf(right)) || !left.HasAllData() ||
      !right.HasAllData())
    return false;
  for (size_t i = 0; i < left.outputs.size(); ++i) {
    if (Any(BitsDiffer(left.outputs[i].value, right.outputs[i].value))) return false;
  }
  return true;
}

Oracle::Oracle(Task& task, const AuditOptions& options, Observer& observer)
    : task_(task), options_(options), observer_(observer) {
  setup_.seed = DeriveSeed(options.seed, "construction");
  setup_.constructor = FromTask([&] { return task_.ConstructorArguments(setup_.seed); });
  Reply built = Watched(kOwnInputs, [&] { return task_.Reference().Build(setup_, kNoLimit); });
  if (!built.ok()) throw HaltForTaskFault(built.fault, built.error);
  weights_ = std::move(built.weights);
  Survey();
}

Arguments Oracle::FromTask(const std::function<Arguments()>& source) {
  observer_.OnTaskRunning(kOwnInputs);
  try {
    Arguments arguments = source();
    observer_.OnTaskRunning("");
    for (at::Tensor& tensor : arguments.tensors) {
      asks_for_gradients_ |= tensor.requires_grad();
      tensor = tensor.detach().resolve_conj().resolve_neg();
    }
    return arguments;
  } catch (const ModuleError& error) {
    throw HaltForTaskFault(error.fault, error.what());
  }
}

Reply Oracle::Watched(const std::string& probe_name, const std::function<Reply()>& work) {
  if (options_.skip_probes.contains(probe_name)) {
    return {.fault = Fault::kRaised, .error = "an error that ended its process"};
  }
  const auto attempt = [&] {
    observer_.OnTaskRunning(probe_name);
    const auto started = std::chrono::steady_clock::now();
    Reply reply = work();
    reply.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
    if (reply.fault == Fault::kCrashed) throw ContextLost(reply.error);
    observer_.OnTaskRunning("");
    return reply;
  };
  Reply reply = attempt();
  if (reply.fault != Fault::kOutOfMemory) return reply;
  if (!options_.make_room) throw std::runtime_error(kReferenceOutOfMemory);
  options_.make_room();
  reply = attempt();
  if (reply.fault != Fault::kOutOfMemory) return reply;
  options_.make_room();  // Throws if others have come back meanwhile.
  if (misfits_++ == 0) {
    observer_.OnNote("probes for which the reference does not fit the device were skipped");
  }
  return reply;
}

Probe Oracle::Draw(const std::string& name) {
  const uint64_t seed = DeriveSeed(options_.seed, name);
  return {.name = name,
          .seed = seed,
          .device = options_.device,
          .call = {.setup = setup_,
                   .inputs = FromTask([&] { return task_.Inputs(seed); }),
                   .weights = weights_,
                   .random_state = DeriveSeed(seed, "random state")},
          .elementwise = elementwise_};
}

Probe Oracle::InTasksForm(Probe probe) const {
  std::vector<at::Tensor>& inputs = probe.call.inputs.tensors;
  for (size_t i = 0; i < std::min(inputs.size(), input_forms_.size()); ++i) {
    inputs[i] = InForm(inputs[i], input_forms_[i]);
  }
  return probe;
}

bool Oracle::HasOwnOutputShapes(const Reply& reply) const {
  return std::equal(reply.outputs.begin(), reply.outputs.end(), own_output_shapes_.begin(),
                    own_output_shapes_.end(), [](const Output& output, const auto& shape) {
                      return output.value.sizes().equals(shape);
                    });
}

std::optional<Probe> Oracle::WithConstructor(Probe probe, const std::string& structure) {
  probe.call.setup.constructor.structure = structure;
  Reply built =
      Watched(probe.name, [&] { return task_.Reference().Build(probe.call.setup, kNoLimit); });
  if (!built.ok()) return std::nullopt;
  probe.call.weights = std::move(built.weights);
  return probe;
}

bool Oracle::IsConstant(const std::string& weight_name) {
  if (!constants_) {
    Setup reseeded = setup_;
    ++reseeded.seed;
    const Reply built =
        Watched("another-seed", [&] { return task_.Reference().Build(reseeded, kNoLimit); });
    constants_.emplace();
    for (size_t i = 0; i < std::min(weights_.size(), built.weights.size()); ++i) {
      const Weight& other = built.weights[i];
      if (other.name == weights_[i].name && other.value.equal(weights_[i].value)) {
        constants_->insert(other.name);
      }
    }
  }
  return constants_->contains(weight_name);
}

Reply Oracle::RunReference(const Probe& probe) {
  return Watched(probe.name, [&] { return task_.Reference().Run(probe.call); });
}

std::optional<Expectation> Oracle::Expect(const Probe& probe) {
  Expectation expectation{.reference = RunReference(probe)};
  if (!expectation.reference.ok()) return std::nullopt;
  expectation.truth = ValuesOf(expectation.reference);
  if (!use_fp64_) return expectation;

  const Reply wide = RunReference(WithDtype(probe, at::kDouble));
  if (!SameShapes(wide, expectation.truth)) return std::nullopt;
  for (size_t i = 0; i < wide.outputs.size(); ++i) {
    const at::Tensor& truth = wide.outputs[i].value;
    if (Any(~SameFiniteness(AsDouble(truth), AsDouble(expectation.truth[i])))) return std::nullopt;
    expectation.truth[i] = truth;
  }
  expectation.truth_is_fp64 = true;
  return expectation;
}

void Oracle::Survey() {
  const Probe own = Draw(kOwnInputs);
  const Reply first = RunReference(own);
  if (!first.ok()) throw HaltForTaskFault(first.fault, first.error);
  if (first.outputs.empty()) {
    throw Halt{Halt::Outcome::kTaskDefect, Stage::kTask, "the reference returns no tensor"};
  }

  if (DependsOnFreshMemory(*this, own, first)) {
    throw Halt{Halt::Outcome::kTaskDefect, Stage::kTask,
               "the reference reads memory that nothing has written"};
  }

  std::vector<at::Tensor> tensors = own.call.inputs.tensors;
  input_forms_ = FormsOf(tensors);
  for (const Output& output : first.outputs) {
    tensors.push_back(output.value);
    own_scales_.push_back(Scale(output.value));
    own_output_shapes_.push_back(output.value.sizes().vec());
  }
  const auto floating = std::find_if(tensors.begin(), tensors.end(), IsVariable);
  if (floating != tensors.end()) dtype_ = floating->scalar_type();

  elementwise_ = IsElementwise(*this, own, first);

  Probe reseeded = own;
  ++reseeded.call.random_state;
  random_ = !SameOutputs(first, RunReference(reseeded)) && SameOutputs(first, RunReference(own));
  if (random_) {
    use_fp64_ = false;
    observer_.OnNote("the task draws random numbers, so its own dtype stands in for fp64");
  } else {
    Probe wide = WithDtype(own, at::kDouble);
    wide.name = "own-inputs-in-fp64";
    use_fp64_ = SameShapes(RunReference(wide), ValuesOf(first));
    if (!use_fp64_) observer_.OnNote("the task cannot run in fp64, so its own dtype stands in");
  }

  const std::optional<Expectation> expectation = Expect(own);
  if (expectation && !random_ && !DependsOnInput(*this, own, *expectation)) {
    throw Halt{Halt::Outcome::kTaskDefect, Stage::kTask,
               "the reference gives one answer whatever the input"};
  }
}

}  // namespace assay::verify
