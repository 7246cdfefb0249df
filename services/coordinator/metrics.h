// The coordinator's Prometheus metrics. Every label comes from a fixed set.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <memory>
#include <set>

#include "coordinator/queue.h"

namespace assay::coordinator {

// Thread-safe.
class Metrics {
 public:
  Metrics();

  void CountVerdict(const v1::Verdict& verdict);
  void CountRetry() { retries_.Increment(); }
  void CountLapsedLease() { lapsed_leases_.Increment(); }
  void SetDepth(const Queue::Depth& depth);
  void SetFleet(const std::vector<v1::WorkerStatus>& workers);

  // In Prometheus's text format.
  [[nodiscard]] std::string AsText() const;

 private:
  void SetGdnResults(const std::vector<v1::WorkerStatus>& workers);

  std::shared_ptr<prometheus::Registry> registry_;
  prometheus::Family<prometheus::Counter>& verdicts_;
  prometheus::Family<prometheus::Counter>& checks_;
  prometheus::Family<prometheus::Gauge>& jobs_;
  prometheus::Family<prometheus::Gauge>& devices_;
  prometheus::Family<prometheus::Gauge>& gdn_devices_;
  prometheus::Family<prometheus::Gauge>& gdn_errors_;
  prometheus::Counter& cancellations_;
  prometheus::Counter& reuses_;
  prometheus::Counter& retries_;
  prometheus::Counter& lapsed_leases_;
  prometheus::Histogram& audit_seconds_;
  // The back ends and members that have ever had a result. Only SetFleet's one thread uses it.
  std::set<prometheus::Labels> gdn_series_;
};

}  // namespace assay::coordinator
