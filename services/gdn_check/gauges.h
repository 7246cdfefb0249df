// The latest checks of the GDN kernels, as gauges by back end and member.
#pragma once

#include "assay/v1/verdict.pb.h"
#include "metrics/registry.h"

namespace assay::gdn_check {

// Thread-safe.
class GdnGauges {
 public:
  // Adds PREFIX_devices and PREFIX_oracle_error.
  GdnGauges(metrics::Registry& registry, const std::string& prefix);

  // Replaces what the series under `labels` show. A known back end and member get theirs with their
  // first result, and keep them.
  void Set(const std::vector<v1::GdnResult>& results, const prometheus::Labels& labels = {});

 private:
  struct Tally;

  void Show(const Tally& tally, const prometheus::Labels& labels);

  metrics::Gauges& devices_;
  metrics::Gauges& errors_;
};

}  // namespace assay::gdn_check
