#include "gdn_check/gauges.h"

#include <algorithm>
#include <cmath>

#include "gdn_check/jobs.h"
#include "metrics/labels.h"

namespace assay::gdn_check {
namespace {

prometheus::Labels With(prometheus::Labels labels, const char* name, std::string_view value) {
  labels[name] = value;
  return labels;
}

}  // namespace

struct GdnGauges::Tally {
  std::vector<v1::Outcome> outcomes;
  double fp16_error = NAN;
  double bf16_error = NAN;

  void Add(const v1::GdnResult& result) {
    outcomes.push_back(result.outcome());
    if (result.has_fp16_error()) fp16_error = std::fmax(fp16_error, result.fp16_error());
    if (result.has_bf16_error()) bf16_error = std::fmax(bf16_error, result.bf16_error());
  }
};

GdnGauges::GdnGauges(metrics::Registry& registry, const std::string& prefix)
    : devices_(registry.AddGauges(prefix + "_devices",
                                  "Devices by the outcome of their last check of a GDN member.")),
      errors_(registry.AddGauges(
          prefix + "_oracle_error",
          "The largest relative RMS error in devices' last GDN checks, or NaN without one.")) {}

void GdnGauges::Set(const std::vector<v1::GdnResult>& results, const prometheus::Labels& labels) {
  std::map<std::pair<std::string_view, std::string_view>, Tally> tallies;
  for (const v1::GdnResult& result : results)
    tallies[{result.back_end(), result.member()}].Add(result);
  for (const std::string_view back_end : kGdnBackEnds) {
    for (const std::string_view member : kGdnMembers)
      Show(tallies[{back_end, member}], With(With(labels, "back_end", back_end), "member", member));
  }
}

void GdnGauges::Show(const Tally& tally, const prometheus::Labels& labels) {
  const prometheus::Labels fp16 = With(labels, "dtype", "fp16");
  if (tally.outcomes.empty() && !errors_.Has(fp16)) return;
  errors_.Add(fp16).Set(tally.fp16_error);
  errors_.Add(With(labels, "dtype", "bf16")).Set(tally.bf16_error);
  for (const v1::Outcome outcome : metrics::ValuesOf<v1::Outcome>()) {
    devices_.Add(With(labels, "outcome", ShortName(outcome)))
        .Set(static_cast<double>(std::ranges::count(tally.outcomes, outcome)));
  }
}

}  // namespace assay::gdn_check
