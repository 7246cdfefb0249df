#include "gpu_worker/judge/evidence.h"

#include <array>
#include <cmath>
#include <numeric>

namespace assay::runner {
namespace {

using wire::Json;

// Each list is in the order of its enum in report.h.
constexpr std::array kStatuses{"STATUS_PASS", "STATUS_FAIL", "STATUS_REFUSED",
                               "STATUS_NOT_APPLICABLE", "STATUS_INCONCLUSIVE"};
constexpr std::array kSeverities{"SEVERITY_WARNING", "SEVERITY_REFUSED", "SEVERITY_INCONCLUSIVE",
                                 "SEVERITY_FAIL"};
constexpr std::array kKinds{
    "KIND_VALUE", "KIND_NON_FINITE", "KIND_SHAPE",     "KIND_DTYPE",         "KIND_UNREPEATABLE",
    "KIND_ALIAS", "KIND_DEVICE",     "KIND_RESOURCES", "KIND_SPILL",         "KIND_EXCEPTION",
    "KIND_CRASH", "KIND_TIMEOUT",    "KIND_UNDECIDED", "KIND_OUT_OF_BOUNDS", "KIND_UNINITIALIZED",
    "KIND_STATE", "KIND_LAYOUT",     "KIND_STALE",     "KIND_UNFINISHED",    "KIND_NO_KERNEL"};
constexpr std::array kRoundings{"ROUNDING_UNSPECIFIED", "ROUNDING_TF32", "ROUNDING_FP16",
                                "ROUNDING_BF16", "ROUNDING_TEN_BITS"};
constexpr std::array kOutcomes{"OUTCOME_FAIL", "OUTCOME_INCONCLUSIVE", "OUTCOME_TASK_DEFECT"};
constexpr std::array kStages{"STAGE_TASK", "STAGE_PARSE", "STAGE_LOAD", "STAGE_BUILD",
                             "STAGE_CALL"};

template <typename Names, typename Enum>
const char* NameIn(const Names& names, Enum value) {
  return names.at(static_cast<size_t>(value));
}

Json Number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return value;
}

Json AsJson(const verify::ProbeRecord& probe) {
  Json inputs = Json::array();
  for (const verify::TensorType& input : probe.inputs) {
    inputs.push_back({{"dtype", input.dtype},
                      {"shape", input.shape},
                      {"strides", input.strides},
                      {"offset", input.offset}});
  }
  return {{"name", probe.name},
          {"seed", std::to_string(probe.seed)},
          {"inputs", inputs},
          {"own_shape", probe.own_shape},
          {"own_dtype", probe.own_dtype},
          {"own_layout", probe.own_layout},
          {"finite", probe.finite},
          {"tuning", probe.tuning}};
}

Json AsJson(const verify::Mismatch& mismatch) {
  return {{"output", mismatch.output},
          {"index", mismatch.index},
          {"expected", Number(mismatch.expected)},
          {"got", Number(mismatch.got)},
          {"allowed", Number(mismatch.allowed)},
          {"yardsticks", Number(mismatch.yardsticks)},
          {"wrong_elements", mismatch.wrong_elements},
          {"total_elements", mismatch.total_elements},
          {"box_first", mismatch.box_first},
          {"box_last", mismatch.box_last}};
}

Json AsJson(const verify::Launch& launch) {
  return {
      {"kernel", launch.kernel},           {"threads", launch.threads},
      {"registers", launch.registers},     {"shared_bytes", launch.shared_bytes},
      {"local_bytes", launch.local_bytes}, {"tensor_memory_columns", launch.tensor_memory_columns},
      {"refusal", launch.refusal}};
}

Json AsJson(const verify::CallTime& time) {
  const auto rounds = static_cast<double>(time.rounds.size());
  const double mean = std::reduce(time.rounds.begin(), time.rounds.end()) / rounds;
  double squares = 0;
  for (const double seconds : time.rounds) squares += (seconds - mean) * (seconds - mean);
  return {{"median", time.Quantile(0.5)},
          {"mean", mean},
          {"deviation", std::sqrt(squares / (rounds - 1))},
          {"least", time.rounds.front()},
          {"most", time.rounds.back()},
          {"rounds", time.rounds.size()},
          {"calls_a_round", time.calls_a_round}};
}

}  // namespace

Json AsEvidence(const verify::Speed& speed) {
  return {{"speedup", speed.reference.Quantile(0.5) / speed.candidate.Quantile(0.5)},
          {"speedup_low", speed.reference.Quantile(0.25) / speed.candidate.Quantile(0.75)},
          {"speedup_high", speed.reference.Quantile(0.75) / speed.candidate.Quantile(0.25)},
          {"candidate", AsJson(speed.candidate)},
          {"reference", AsJson(speed.reference)}};
}

Json AsEvidence(const verify::Finding& finding) {
  Json json{{"severity", NameIn(kSeverities, finding.severity)},
            {"kind", NameIn(kKinds, finding.kind)},
            {"tolerance_free", finding.ToleranceFree()},
            {"message", finding.message},
            {"probe", AsJson(finding.probe)},
            {"rounding", NameIn(kRoundings, finding.rounding)},
            {"last_output", finding.last_output}};
  if (finding.mismatch) json["mismatch"] = AsJson(*finding.mismatch);
  if (finding.launch) json["launch"] = AsJson(*finding.launch);
  return json;
}

Json AsEvidence(const verify::Check& check) {
  Json findings = Json::array();
  for (const verify::Finding& finding : check.findings) findings.push_back(AsEvidence(finding));
  Json json{{"id", check.id},
            {"status", NameIn(kStatuses, check.status)},
            {"message", check.message},
            {"probes_counted", check.probes_counted},
            {"probes_skipped", check.probes_skipped},
            {"findings", findings}};
  if (check.own_time_share) json["own_time_share"] = *check.own_time_share;
  return json;
}

Json AsEvidence(const verify::Halt& halt) {
  return {{"outcome", NameIn(kOutcomes, halt.outcome)},
          {"stage", NameIn(kStages, halt.stage)},
          {"message", halt.message},
          {"last_output", halt.last_output}};
}

}  // namespace assay::runner
