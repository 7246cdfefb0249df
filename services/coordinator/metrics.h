// The coordinator's Prometheus metrics, which docs/monitoring.md lists.
#pragma once

#include <filesystem>

#include "coordinator/queue/queue.h"
#include "metrics/registry.h"

namespace assay::coordinator {

// Thread-safe.
class Metrics : public metrics::Registry {
 public:
  Metrics();

  void CountVerdict(const v1::Verdict& verdict);
  void CountRetry() { retries_.Increment(); }
  void CountLapsedLease() { lapsed_leases_.Increment(); }
  void SetQueue(const Queue::Depth& depth, const Queue::Options& options);
  void SetFleet(const std::vector<v1::WorkerStatus>& workers);
  // The gauges are NaN while the database's disk does not say its size.
  void MeasureDisk(const std::filesystem::path& database);

 private:
  prometheus::Histogram& StageSeconds(const std::string& stage);

  metrics::Counters& verdicts_ =
      AddCounters("assay_verdicts_total", "Verdicts stored, by outcome.");
  metrics::Counters& loose_passes_ = AddCounters(
      "assay_loose_test_passes_total", "Verdicts on kernels that pass the loose test, by outcome.");
  metrics::Counters& checks_ =
      AddCounters("assay_check_results_total", "Results of checks, by check and status.");
  prometheus::Counter& cancellations_ =
      AddCounters("assay_cancelled_total", "Kernels cancelled.").Add({});
  prometheus::Counter& reuses_ =
      AddCounters("assay_reused_total", "Kernels answered by a stored verdict.").Add({});
  prometheus::Counter& retries_ =
      AddCounters("assay_retries_total", "Jobs queued again after a fault of the service.").Add({});
  prometheus::Counter& lapsed_leases_ =
      AddCounters("assay_lapsed_leases_total", "Leases whose worker stopped answering.").Add({});
  prometheus::Histogram& audit_seconds_;
  metrics::Histograms& stage_seconds_ = AddHistograms(
      "assay_stage_duration_seconds", "Wall time of one kernel in a stage that it went through.");
};

}  // namespace assay::coordinator
