#include <nlohmann/json.hpp>

#include "verdict/policy.h"
#include "verdict/rates/statistics.h"

namespace assay {
namespace {

using nlohmann::ordered_json;

ordered_json Figures(const Share& share) {
  ordered_json json{{"count", share.count},
                    {"of", share.of},
                    {"share", nullptr},
                    {"low", nullptr},
                    {"high", nullptr}};
  if (const std::optional<Interval> interval = share.Wilson()) {
    json["share"] = *share.Value();
    json["low"] = interval->low;
    json["high"] = interval->high;
  }
  return json;
}

ordered_json Figures(const Split& split) {
  return {{"fail", Figures(split.failed)},
          {"inconclusive", split.inconclusive},
          {"pass", split.Passed()}};
}

ordered_json Figures(const Violations& violations) {
  return {{"contract", Figures(violations.contract)},
          {"strict", Figures(violations.strict)},
          {"tolerance_free", Figures(violations.tolerance_free)}};
}

template <typename Measure>
ordered_json Figures(const ByGroup<Measure>& groups) {
  return {{"judged", Figures(groups.judged)}, {"loose_accepted", Figures(groups.loose_accepted)}};
}

ordered_json Figures(CheckCounts counts) {
  ordered_json json{{"id", counts.id}};
  for (int number = v1::Check::STATUS_PASS; number <= v1::Check::Status_MAX; ++number) {
    const auto status = static_cast<v1::Check::Status>(number);
    json[ShortName(status)] = counts.statuses[status];
  }
  json["rate"] = Figures(counts.failures);
  return json;
}

}  // namespace

std::string ReportAsJson(const Statistics& statistics) {
  ordered_json json{{"source", statistics.origin},
                    {"devices", statistics.devices},
                    {"policies", statistics.policies},
                    {"kernels", statistics.kernels},
                    {"without_verdict", statistics.without_verdict},
                    {"incomplete", !statistics.shortfall.empty()},
                    {"judged", statistics.judged}};
  for (const auto& [outcome, count] : statistics.outcomes)
    json["outcomes"][ShortName(outcome)] = count;
  json["violations"] = {{"all_checks", Figures(statistics.all_checks)},
                        {"twelve_gates", Figures(statistics.twelve_gates)}};
  json["checks"] = ordered_json::array();
  for (const CheckCounts& counts : statistics.checks) json["checks"].push_back(Figures(counts));
  json["loose_test"] = {{"accepted", Figures(statistics.loose_accepted)},
                        {"rejected", Figures(statistics.loose_rejected)},
                        {"not_tried", Figures(statistics.loose_not_tried)}};
  return json.dump(2, ' ', /*ensure_ascii=*/true, ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace assay
