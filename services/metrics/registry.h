// What both daemons' Prometheus metrics are made of.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <string>

namespace assay::metrics {

using Counters = prometheus::Family<prometheus::Counter>;
using Gauges = prometheus::Family<prometheus::Gauge>;
using Histograms = prometheus::Family<prometheus::Histogram>;

// Thread-safe. It owns what it returns, and the same name gives the same family.
class Registry {
 public:
  Counters& AddCounters(const std::string& name, const std::string& help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(families_);
  }
  Gauges& AddGauges(const std::string& name, const std::string& help) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(families_);
  }
  Histograms& AddHistograms(const std::string& name, const std::string& help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(families_);
  }
  void Set(const std::string& name, const std::string& help, auto value,
           const prometheus::Labels& labels = {}) {
    AddGauges(name, help).Add(labels).Set(static_cast<double>(value));
  }

  // In Prometheus's text format.
  [[nodiscard]] std::string AsText() const {
    return prometheus::TextSerializer().Serialize(families_.Collect());
  }

 private:
  prometheus::Registry families_;
};

}  // namespace assay::metrics
