// The coordinator's Prometheus metrics, which docs/monitoring.md lists.
#pragma once

#include <filesystem>

#include "coordinator/queue/queue.h"
#include "metrics/registry.h"

namespace assay::coordinator {

// Thread-safe.
class Metrics {
 public:
  Metrics();

  void CountVerdict(const v1::Verdict& verdict);
  void CountRetry() { retries_.Increment(); }
  void CountLapsedLease() { lapsed_leases_.Increment(); }
  void SetQueue(const Queue::Depth& depth, const Queue::Options& options);
  void SetFleet(const std::vector<v1::WorkerStatus>& workers);
  // The gauges are NaN while the database's disk does not say its size.
  void MeasureDisk(const std::filesystem::path& database);

  metrics::Registry& registry() { return registry_; }
  // In Prometheus's text format.
  [[nodiscard]] std::string AsText() const { return registry_.AsText(); }

 private:
  void CountSeconds(const v1::Verdict& verdict);
  prometheus::Histogram& StageSeconds(const char* stage);

  metrics::Registry registry_;

  metrics::Gauges& jobs_ = registry_.AddGauges("assay_jobs", "Jobs without a verdict, by state.");
  metrics::Gauges& stranded_jobs_ = registry_.AddGauges(
      "assay_stranded_jobs", "Queued jobs whose batch's requirements no device in service meets.");
  metrics::Gauges& max_queued_ =
      registry_.AddGauges("assay_max_queued_jobs", "How many jobs may wait: --max-queued.");
  metrics::Gauges& queue_age_ = registry_.AddGauges(
      "assay_queue_age_seconds", "Time since the oldest queued job was submitted, or 0.");
  metrics::Gauges& batches_ = registry_.AddGauges("assay_batches", "Unfinished batches.");
  metrics::Counters& verdicts_ =
      registry_.AddCounters("assay_verdicts_total", "Verdicts stored, by outcome.");
  metrics::Counters& loose_passes_ = registry_.AddCounters(
      "assay_loose_test_passes_total", "Verdicts on kernels that pass the loose test, by outcome.");
  metrics::Counters& checks_ =
      registry_.AddCounters("assay_check_results_total", "Results of checks, by check and status.");
  prometheus::Counter& cancellations_ =
      registry_.AddCounters("assay_cancelled_total", "Kernels cancelled.").Add({});
  prometheus::Counter& reuses_ =
      registry_.AddCounters("assay_reused_total", "Kernels answered by a stored verdict.").Add({});
  prometheus::Counter& retries_ =
      registry_
          .AddCounters("assay_retries_total", "Jobs queued again after a fault of the service.")
          .Add({});
  prometheus::Counter& lapsed_leases_ =
      registry_.AddCounters("assay_lapsed_leases_total", "Leases whose worker stopped answering.")
          .Add({});
  prometheus::Histogram& audit_seconds_;
  metrics::Histograms& stage_seconds_ = registry_.AddHistograms(
      "assay_stage_duration_seconds", "Wall time of one kernel in a stage that it went through.");

  metrics::Gauges& workers_ = registry_.AddGauges("assay_workers", "Workers, by state.");
  metrics::Gauges& devices_ = registry_.AddGauges("assay_devices", "Workers' devices, by state.");
  metrics::Gauges& slots_ =
      registry_.AddGauges("assay_slots", "How many jobs the active devices take at once.");

  metrics::Gauges& disk_size_ =
      registry_.AddGauges("assay_disk_size_bytes", "The size of the database's file system.");
  metrics::Gauges& disk_available_ =
      registry_.AddGauges("assay_disk_available_bytes", "Room left on the database's file system.");
};

}  // namespace assay::coordinator
