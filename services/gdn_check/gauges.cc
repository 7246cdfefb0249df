#include "gdn_check/gdn_check.h"

#include <cmath>

#include "metrics/labels.h"

namespace assay::gdn_check {

void SetGauges(metrics::Registry& registry, const std::string& prefix,
               const std::vector<v1::GdnResult>& results, const prometheus::Labels& labels) {
  struct Tally {
    std::map<v1::Outcome, int> outcomes;
    double fp16_error = NAN;
    double bf16_error = NAN;
  };
  std::map<std::pair<std::string_view, std::string_view>, Tally> tallies;
  for (const v1::GdnResult& result : results) {
    Tally& tally = tallies[{result.back_end(), result.member()}];
    ++tally.outcomes[result.outcome()];
    if (result.has_fp16_error())
      tally.fp16_error = std::fmax(tally.fp16_error, result.fp16_error());
    if (result.has_bf16_error())
      tally.bf16_error = std::fmax(tally.bf16_error, result.bf16_error());
  }
  metrics::Gauges& devices = registry.AddGauges(
      prefix + "_devices", "Devices by the outcome of their last check of a GDN member.");
  metrics::Gauges& errors = registry.AddGauges(
      prefix + "_oracle_error",
      "The largest relative RMS error in devices' last GDN checks, or NaN without one.");
  for (const std::string_view back_end : kGdnBackEnds) {
    for (const std::string_view member : kGdnMembers) {
      const auto with = [&](const char* name, const std::string& value) {
        prometheus::Labels all{
            {"back_end", std::string(back_end)}, {"member", std::string(member)}, {name, value}};
        all.insert(labels.begin(), labels.end());
        return all;
      };
      Tally& tally = tallies[{back_end, member}];
      if (tally.outcomes.empty() && !errors.Has(with("dtype", "fp16"))) continue;
      errors.Add(with("dtype", "fp16")).Set(tally.fp16_error);
      errors.Add(with("dtype", "bf16")).Set(tally.bf16_error);
      for (const v1::Outcome outcome : metrics::ValuesOf<v1::Outcome>())
        devices.Add(with("outcome", ShortName(outcome))).Set(tally.outcomes[outcome]);
    }
  }
}

}  // namespace assay::gdn_check
