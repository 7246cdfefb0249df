// The latest checks of the GDN kernels, as gauges by back end and member.
#pragma once

#include "assay/v1/verdict.pb.h"
#include "metrics/registry.h"

namespace assay::gdn_check {

// Replaces what PREFIX_devices and PREFIX_oracle_error show under `labels`. A known back end and
// member get their series with their first result, and keep them.
void SetGauges(metrics::Registry& registry, const std::string& prefix,
               const std::vector<v1::GdnResult>& results, const prometheus::Labels& labels = {});

}  // namespace assay::gdn_check
