#include "trial/examiner.h"

#include <chrono>

#include "compare/movement.h"
#include "probe/resize.h"

namespace assay::verify {
namespace {

// Room for every element in the widest dtype, and for whatever else an honest module holds.
constexpr int64_t kWidestElement = 16;
constexpr int64_t kSpareBytes = int64_t{256} << 20;
// A time-out says nothing about a candidate that was given less than this times the reference's
// time.
constexpr double kFairSlowdown = 4;
// A candidate has hung only once it has taken this many times the reference's usual time,
constexpr double kHopelessSlowdown = 300;
// and this many times what the reference took for the call and what its own calls suggest.
constexpr double kUnusualSlowdown = 30;
// A trace looks at every tensor of every operator.
constexpr double kTracingSlowdown = 10;
// A share of an output's scale that no rounding explains.
constexpr double kAnotherAnswer = 1.0 / 16;
// A candidate that claims more would only be wasting the worker's time.
constexpr int kMaxTunings = 64;

template <typename Holder>
int64_t RoomFor(const std::vector<Holder>& holders) {
  int64_t bytes = kSpareBytes;
  for (const Holder& holder : holders) bytes += holder.value.numel() * kWidestElement;
  return bytes;
}

bool SameDemands(const Launch& left, const Launch& right) {
  const auto key = [](const Launch& launch) {
    return std::tie(launch.kernel, launch.threads, launch.registers, launch.shared_bytes,
                    launch.local_bytes, launch.tensor_memory_columns, launch.refusal);
  };
  return key(left) == key(right);
}

}  // namespace

Examiner::Examiner(Oracle& oracle, Kernel& candidate, const AuditOptions& options)
    : oracle_(oracle), candidate_(candidate), options_(options) {}

Reply Examiner::Prepare(const Probe& probe) {
  const std::string& constructor = probe.call.setup.constructor.structure;
  if (maps_.contains(constructor)) return {};
  Reply built = candidate_.Build(probe.call.setup, RoomFor(probe.call.weights));
  if (!built.ok()) return built;
  if (maps_.empty()) own_constructor_ = constructor;
  maps_.emplace(constructor,
                WeightMap(probe.call.weights, built.weights,
                          [this](const std::string& name) { return oracle_.IsConstant(name); }));
  return {};
}

Call Examiner::CallFor(const Probe& probe) const {
  Call call = probe.call;
  call.weights = weight_map(probe).ForCandidate(call.weights);
  return call;
}

void Examiner::Anticipate(const Probe& probe) {
  if (maps_.contains(probe.call.setup.constructor.structure)) candidate_.Anticipate(CallFor(probe));
}

Reply Examiner::RunCandidate(const Probe& probe, const Reply& reference) {
  if (Reply prepared = Prepare(probe); !prepared.ok()) return prepared;
  return Invoke(probe, CallFor(probe), reference);
}

Reply Examiner::RunUntouched(const Probe& probe, const Reply& reference) {
  Call call = probe.call;
  call.weights.clear();
  return Invoke(probe, std::move(call), reference);
}

double Examiner::PatienceFor(const Probe& probe, const Reply& reference) const {
  // No other call tells how long these take.
  if (!probe.call.enlarged.empty() || probe.call.circumstances.stagger)
    return options_.timeout_seconds;
  const double usual = probe.large ? reference.seconds : oracle_.fastest_call_seconds();
  const double growth = static_cast<double>(ElementsOf(probe, reference)) /
                        static_cast<double>(std::max<int64_t>(1, fastest_call_elements_));
  const double expected =
      std::max(reference.seconds, fastest_call_seconds() * std::max(1.0, growth)) *
      (probe.call.tracing == Tracing::kFollow ? kTracingSlowdown : 1);
  return probe.call.circumstances.rehearsal.seconds +
         std::max({options_.least_patience_seconds, kHopelessSlowdown * usual,
                   kUnusualSlowdown * expected});
}

Reply Examiner::Invoke(const Probe& probe, Call call, const Reply& reference) {
  call.patience_seconds = PatienceFor(probe, reference);
  call.max_output_bytes = RoomFor(reference.outputs);
  if (probe.name == name_to_keep_) kept_ = probe;
  const auto started =
      std::exchange(begun_at_, std::nullopt).value_or(std::chrono::steady_clock::now());
  Reply reply = candidate_.Run(call);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - started;
  if (reply.ok() && probe.own_shape &&
      took.count() <= fastest_call_seconds_.value_or(took.count())) {
    fastest_call_seconds_ = took.count();
    fastest_call_elements_ = ElementsOf(probe, reference);
  }
  const std::string& stray = reply.stray_store.empty() ? reply.stray_load : reply.stray_store;
  const bool fenced = call.circumstances.poison && call.circumstances.poison->blame;
  // What a kernel does with data that we have spoilt is no fault of its own.
  if (!first_stray_ && !stray.empty() && !fenced && call.tracing != Tracing::kDisturb)
    first_stray_ = {stray, probe.Record()};
  if (!narrow_offsets_ && !reply.narrow_offsets.empty())
    narrow_offsets_ = {reply.narrow_offsets, probe.Record()};
  if (reply.fault == Fault::kTimedOut &&
      reference.seconds * kFairSlowdown > options_.timeout_seconds) {
    reply.fault = Fault::kUnsupported;
    reply.error =
        c10::str("the time-out is too short: the reference took ", reference.seconds, " s");
  }
  tunings_ = std::max(tunings_, std::min(reply.tunings, kMaxTunings));
  for (const Launch& launch : reply.launches) {
    const bool known = std::any_of(launches_.begin(), launches_.end(), [&](const SeenLaunch& seen) {
      return SameDemands(seen.launch, launch);
    });
    if (!known) launches_.push_back({launch, probe.Record(), !reply.ok()});
  }
  return reply;
}

std::optional<Call> Examiner::BeginEarly(const Probe& probe, const Reply& reference) {
  if (!oracle_.IsSlow() || probe.large || !probe.call.circumstances.IsPlain() ||
      !maps_.contains(probe.call.setup.constructor.structure) || !options_.may_overlap ||
      !options_.may_overlap()) {
    return std::nullopt;
  }
  Call call = CallFor(probe);
  call.max_output_bytes = RoomFor(reference.outputs);
  begun_at_ = std::chrono::steady_clock::now();
  candidate_.Begin(call);
  return call;
}

Examination Examiner::Examine(const Probe& probe, Aspect aspect) {
  Anticipate(probe);
  std::optional<Call> begun;
  std::optional<Expectation> expectation = oracle_.Expect(
      probe.Plain(), [&](const Reply& reference) { begun = BeginEarly(probe, reference); });
  if (!expectation) {
    if (begun) candidate_.Run(*begun);  // Whatever came of it is no evidence.
    begun_at_.reset();
    return {};
  }
  if (!probe.call.circumstances.IsPlain() && !ReferenceHolds(probe, *expectation, aspect))
    return {};

  Examination result{
      .reply = RunCandidate(probe, expectation->as_returned.value_or(expectation->reference))};
  if (result.reply.ok()) result.comparison = Weigh(probe, *expectation, result.reply, aspect);
  return result;
}

bool Examiner::ReferenceHolds(Probe probe, const Expectation& expectation, Aspect aspect) {
  probe.call.circumstances.rehearsal.seconds = 0;
  bool holds = false;
  oracle_.WaitingOnce(probe, [&] {
    const Reply again = oracle_.RunReference(probe);
    holds = again.ok() && !Compared(probe, expectation, again, aspect, Detail::kNone).finding;
  });
  return holds;
}

Comparison Examiner::Weigh(const Probe& probe, Expectation& expectation, const Reply& reply,
                           Aspect aspect) {
  Comparison comparison = Compared(probe, expectation, reply, aspect, Detail::kNone);
  if (!comparison.finding || !comparison.finding->mismatch) return comparison;

  // Built with other arguments, the candidate may hold other weights than it was meant to get.
  if (weight_map().doubt().empty() && !weight_map(probe).doubt().empty()) return {};

  // Movement only ever widens the allowance, so it is measured only after a miss.
  const at::ScalarType dtype = probe.call.setup.dtype.value_or(oracle_.dtype());
  const int earlier_misfits = oracle_.misfits();
  oracle_.WaitingOnce(probe, [&] {
    MeasureMovement(oracle_, probe.Plain(), LimitsFor(dtype, 1).pass / 2, expectation);
    comparison = Compared(probe, expectation, reply, aspect);
  });
  if (comparison.finding &&
      (oracle_.misfits() > earlier_misfits || !ReferenceHolds(probe, expectation, aspect)))
    return {};
  if (comparison.finding && IsAllowed(probe, expectation, reply, aspect, *comparison.finding))
    return {.counts = true};
  return comparison;
}

Comparison Examiner::Compared(const Probe& probe, const Expectation& expectation,
                              const Reply& reply, Aspect aspect, Detail detail) {
  const auto compare = [&](const Expectation& expected, const Reply& got) {
    return Compare(probe, expected, got, oracle_.own_scales(), aspect, detail);
  };
  if (!expectation.as_returned) return compare(expectation, reply);
  // The canonical form could hide a wrong shape or dtype.
  Comparison raw = compare(AsExpectation(*expectation.as_returned), reply);
  if (raw.finding && !raw.finding->mismatch) return raw;
  const Reply formed = oracle_.AnswerInCanonicalForm(probe, reply);
  if (formed.ok()) return compare(expectation, formed);
  if (formed.fault == Fault::kOutOfMemory) return {};
  return {true, Finding{.message = "on these outputs the task's canonical raised " + formed.error}};
}

bool Examiner::IsAllowed(const Probe& probe, const Expectation& expectation, const Reply& reply,
                         Aspect aspect, const Finding& finding) {
  using enum Finding::Rounding;
  if (finding.kind != Finding::Kind::kValue || !finding.mismatch) return false;
  const Terms& terms = oracle_.terms();
  if (terms.used.tf32 == true && finding.rounding != kFp16 && finding.rounding != kBf16) {
    if (finding.rounding != kUnspecified) return true;
    if (reply.asked_for_tf32 && probe.call.setup.dtype.value_or(oracle_.dtype()) == at::kFloat) {
      // The task may magnify TF32's rounding, as it does that of its inputs.
      const double coarser = FormatOf(at::kHalf).epsilon / FormatOf(at::kFloat).epsilon;
      const double pass = LimitsFor(at::kHalf, 1).pass;
      Expectation coarse = expectation;
      MeasureMovement(oracle_, probe.Plain(), coarser * pass / 2, coarse);
      for (at::Tensor& movement : coarse.movement)
        movement *= coarser * pass / LimitsFor(at::kFloat, 1).pass;
      if (!Compared(probe, coarse, reply, aspect, Detail::kNone).finding) return true;
    }
  }
  // A near miss is a matter of precision, which the task's own test is too loose to judge.
  const Mismatch& miss = *finding.mismatch;
  return terms.task.knows_other_answers && probe.call.autograd == Autograd::kOff &&
         !probe.call.reply_with_state &&
         std::abs(miss.got - miss.expected) >=
             kAnotherAnswer * Scale(expectation.truth.at(miss.output)) &&
         oracle_.Accepts(probe, 0, expectation.reference, reply);
}

void Examiner::NoteFirstAnswer(const Probe& probe, const Expectation& expectation,
                               const Reply& reply) {
  first_answer_ = Compared(probe, expectation, reply, Aspect::kValues);
}

std::vector<Twin> Examiner::TwinsFor(const Probe& probe) const {
  const auto found = maps_.find(probe.call.setup.constructor.structure);
  return found == maps_.end() ? std::vector<Twin>() : found->second.Twins();
}

bool Examiner::MayChange(const Weight& weight) const {
  return weight.role != Weight::Role::kAttribute && IsVariable(weight.value) &&
         weight_map().MayChange(weight.name);
}

void Examiner::DisregardIdleSpares(const Probe& probe) {
  WeightMap& map = maps_.at(own_constructor_);
  const auto can_change = [](const Weight& spare) {
    return IsVariable(spare.value) && !spare.value.is_meta();
  };
  if (map.spares().empty() || !std::ranges::all_of(map.spares(), can_change)) return;
  const Reply reference = oracle_.RunReference(probe);
  const auto answer_with = [&](const std::vector<Weight>& spares) {
    Call call = CallFor(probe);
    call.weights.insert(call.weights.end(), spares.begin(), spares.end());
    return Invoke(probe, std::move(call), reference);
  };
  std::vector<Weight> changed = map.spares();
  Randomness random = probe.Random("spares");
  for (Weight& spare : changed) {
    spare.value = Transformed(
        spare.value, [&](const at::Tensor& w) { return w + random.Uniform(w.sizes(), 0.5, 1.5); });
  }
  const Reply with_others = answer_with(changed);
  if (SameOutputs(with_others, answer_with(map.spares()))) map.DisregardSpares();
}

bool Examiner::HasChangeableWeights(const Probe& probe) const {
  return std::any_of(probe.call.weights.begin(), probe.call.weights.end(),
                     [this](const Weight& weight) { return MayChange(weight); });
}

Probe Examiner::WithWeights(
    Probe probe,
    const std::function<at::Tensor(const at::Tensor&, Weight::Role)>& transform) const {
  std::map<std::string, at::Tensor> changed;
  for (Weight& weight : probe.call.weights) {
    if (!MayChange(weight)) continue;
    at::Tensor& shared = changed[weight_map().FirstOfItsLike(weight.name)];
    const bool fits = shared.defined() && shared.numel() == weight.value.numel();
    const auto apply = [&](const at::Tensor& values) { return transform(values, weight.role); };
    shared = weight.value =
        fits ? at::zeros_like(weight.value).copy_(shared.reshape(weight.value.sizes()))
             : Transformed(weight.value, apply);
  }
  return probe;
}

}  // namespace assay::verify
