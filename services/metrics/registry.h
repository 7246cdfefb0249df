// What both daemons' Prometheus metrics are made of.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <string>

namespace assay::metrics {

using Counters = prometheus::Family<prometheus::Counter>;
using Gauges = prometheus::Family<prometheus::Gauge>;
using Histograms = prometheus::Family<prometheus::Histogram>;

// Thread-safe. It owns the families that it returns.
class Registry {
 public:
  Counters& AddCounters(const std::string& name, const std::string& help);
  Gauges& AddGauges(const std::string& name, const std::string& help);
  Histograms& AddHistograms(const std::string& name, const std::string& help);

  // In Prometheus's text format.
  [[nodiscard]] std::string AsText() const;

 private:
  prometheus::Registry families_;
};

}  // namespace assay::metrics
