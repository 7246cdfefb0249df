#include "probe/oracle.h"

#include <c10/util/ScopeExit.h>

#include <chrono>
#include <limits>

#include "assay/verify/local_kernel.h"

namespace assay::verify {
namespace {

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();
// Beside a slower call a wait costs little, and the call's own time is worth knowing.
constexpr double kQuickCallSeconds = 0.02;
constexpr const char* kReferenceOutOfMemory = "the reference ran out of device memory";

}  // namespace

Halt HaltForTaskFault(Fault fault, const std::string& error) {
  if (fault == Fault::kOutOfMemory) throw std::runtime_error(kReferenceOutOfMemory);
  if (fault == Fault::kUnsupported) {
    return {Outcome::kInconclusive, Stage::kTask, "the task cannot run here: " + error};
  }
  return {Outcome::kTaskDefect, Stage::kTask, "the task raised " + error};
}

std::vector<at::Tensor> ValuesOf(const Reply& reply) {
  std::vector<at::Tensor> values;
  values.reserve(reply.outputs.size());
  for (const Output& output : reply.outputs) values.push_back(output.value);
  return values;
}

Expectation AsExpectation(const Reply& reply) {
  return {.reference = reply, .truth = ValuesOf(reply)};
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
  std::vector<at::Tensor> differ;
  differ.reserve(left.outputs.size());
  for (size_t i = 0; i < left.outputs.size(); ++i) {
    if (left.outputs[i].value.is_complex() != right.outputs[i].value.is_complex()) return false;
    differ.push_back(BitsDiffer(left.outputs[i].value, right.outputs[i].value).any());
  }
  const std::vector<double> seen = Read(std::move(differ));
  return std::all_of(seen.begin(), seen.end(), [](double any) { return any == 0; });
}

Oracle::Oracle(Task& task, const AuditOptions& options, Observer& observer)
    : task_(task), options_(options), observer_(observer) {
  setup_.seed = DeriveSeed(options.seed, "construction");
  setup_.constructor = FromTask([&] { return task_.ConstructorArguments(setup_.seed); });
  Reply built = Watched(kOwnInputs, [&] { return task_.Reference().Build(setup_, kNoLimit); });
  if (!built.ok()) throw HaltForTaskFault(built.fault, built.error);
  weights_ = std::move(built.weights);
  if (options.plan != nullptr && *options.plan) {
    Follow(**options.plan);
    return;
  }
  Survey();
  // With more of the device free, the next survey might find more.
  if (options.plan != nullptr && misfits_ == 0 && fp64_fits_when_large_)
    *options.plan = std::make_shared<Plan>(plan_);
}

Reply Oracle::Attempted(const std::string& probe_name, const std::function<Reply()>& work) {
  if (options_.skip_probes.contains(probe_name)) {
    return {.fault = Fault::kRaised, .error = "an error that ended its process"};
  }
  const auto attempt = [&] {
    if (!waiting_once_) observer_.OnTaskRunning(probe_name);
    const auto started = std::chrono::steady_clock::now();
    Reply reply = work();
    reply.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
    if (reply.fault == Fault::kCrashed) throw ContextLost(reply.error);
    if (!waiting_once_) observer_.OnTaskRunning("");
    return reply;
  };
  Reply reply = attempt();
  if (reply.fault != Fault::kOutOfMemory) return reply;
  if (!options_.make_room) throw std::runtime_error(kReferenceOutOfMemory);
  options_.make_room();
  reply = attempt();
  // Throws if others have come back meanwhile.
  if (reply.fault == Fault::kOutOfMemory) options_.make_room();
  return reply;
}

Reply Oracle::Watched(const std::string& probe_name, const std::function<Reply()>& work) {
  Reply reply = Attempted(probe_name, work);
  if (reply.fault == Fault::kOutOfMemory && misfits_++ == 0) {
    observer_.OnNote("probes for which the reference does not fit the device were skipped");
  }
  return reply;
}

bool Oracle::HasOwnOutputShapes(const Reply& reply) const {
  return std::equal(reply.outputs.begin(), reply.outputs.end(), plan_.own_output_shapes.begin(),
                    plan_.own_output_shapes.end(), [](const Output& output, const auto& shape) {
                      return output.value.sizes().equals(shape);
                    });
}

std::optional<Probe> Oracle::WithItsModule(Probe probe) {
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

Reply Oracle::RunUnwatched(Call call) {
  call.may_return_early = waiting_once_;
  return task_.Reference().Run(call);
}

Reply Oracle::RunReference(const Probe& probe) {
  if (auto last = std::exchange(remembered_, std::nullopt);
      last && AreSameAndPlain(last->first, probe.call))
    return std::move(last->second);
  Reply reply = Watched(probe.name, [&] { return RunUnwatched(probe.call); });
  if (reply.ok() && probe.own_shape && !waiting_once_)
    plan_.fastest_call_seconds = std::min(plan_.fastest_call_seconds, reply.seconds);
  return reply;
}

bool Oracle::IsSlow() const { return plan_.fastest_call_seconds > kQuickCallSeconds; }

void Oracle::WaitingOnce(const Probe& probe, const std::function<void()>& work) {
  if (probe.large || IsSlow()) return work();
  observer_.OnTaskRunning(probe.name);
  waiting_once_ = true;
  const auto reset = c10::make_scope_exit([this] { waiting_once_ = false; });
  try {
    work();
    Await(options_.device);
  } catch (const c10::Error&) {
    try {
      Synchronize(options_.device);
    } catch (const c10::Error& lost) {
      throw ContextLost(lost.what_without_backtrace());
    }
    observer_.OnTaskRunning("");
    throw;
  }
  observer_.OnTaskRunning("");
}

Probe Oracle::InFp64(Probe probe) const {
  if (!task_.Reference().WidensInputs()) return WithDtype(std::move(probe), at::kDouble);
  probe.call.setup.dtype = at::kDouble;
  return probe;
}

std::optional<Expectation> Oracle::Expect(const Probe& probe,
                                          const std::function<void(const Reply&)>& before_truth) {
  std::optional<Expectation> expectation;
  WaitingOnce(probe, [&] { expectation = ExpectNow(probe, before_truth); });
  return expectation;
}

std::optional<Expectation> Oracle::ExpectNow(
    const Probe& probe, const std::function<void(const Reply&)>& before_truth) {
  Expectation expectation{.reference = RunReference(probe)};
  if (!expectation.reference.ok()) return std::nullopt;
  if (before_truth) before_truth(expectation.reference);
  if (HasCanonicalForm(probe)) {
    expectation.as_returned = expectation.reference;
    expectation.reference = InCanonicalForm(probe, expectation.reference);
    if (!expectation.reference.ok()) return std::nullopt;
  }
  expectation.truth = ValuesOf(expectation.reference);

  if (plan_.use_fp64 && (!probe.large || fp64_fits_when_large_)) {
    const auto run = [&] { return RunUnwatched(InFp64(probe).call); };
    const Reply wide =
        InCanonicalForm(probe, probe.large ? Attempted(probe.name, run) : Watched(probe.name, run));
    if (probe.large && wide.fault == Fault::kOutOfMemory) {
      fp64_fits_when_large_ = false;
      observer_.OnNote(
          "at its own shape the task does not fit the device in fp64, so its own dtype stands in");
    } else {
      if (!SameShapes(wide, expectation.truth)) return std::nullopt;
      expectation.truth = ValuesOf(wide);
      expectation.truth_is_fp64 = true;
    }
  }
  for (size_t i = 0; i < expectation.truth.size(); ++i) {
    const at::Tensor& reference = expectation.reference.outputs[i].value;
    std::optional<Extent>& extent = expectation.extents.emplace_back();
    if (!reference.is_floating_point() && !reference.is_complex()) continue;
    extent = ExtentOf(reference, expectation.truth[i], probe.finite);
    if (!extent->finite_alike) return std::nullopt;
  }
  return expectation;
}

}  // namespace assay::verify
