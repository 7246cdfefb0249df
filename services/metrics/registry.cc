#include "metrics/registry.h"

#include <prometheus/text_serializer.h>

namespace assay::metrics {

Counters& Registry::AddCounters(const std::string& name, const std::string& help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(families_);
}

Gauges& Registry::AddGauges(const std::string& name, const std::string& help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(families_);
}

Histograms& Registry::AddHistograms(const std::string& name, const std::string& help) {
  return prometheus::BuildHistogram().Name(name).Help(help).Register(families_);
}

std::string Registry::AsText() const {
  return prometheus::TextSerializer().Serialize(families_.Collect());
}

}  // namespace assay::metrics
