// The coordinator's Prometheus metrics, which docs/monitoring.md lists.
#pragma once

#include <cmath>
#include <filesystem>

#include "coordinator/queue/queue.h"
#include "metrics/labels.h"
#include "metrics/registry.h"
#include "verdict/check_titles.h"

namespace assay::coordinator {

using Buckets = prometheus::Histogram::BucketBoundaries;
using metrics::ValuesOf;

// Thread-safe.
class Metrics : public metrics::Registry {
 public:
  Metrics()
      : audit_seconds_(
            AddHistograms("assay_audit_duration_seconds", "A worker's wall time for one kernel.")
                .Add({}, Buckets{1, 2, 5, 10, 20, 60, 120, 300, 900})) {
    // A series that starts at its first event has no rate for that event.
    for (const v1::Outcome outcome : ValuesOf<v1::Outcome>()) {
      verdicts_.Add({{"outcome", ShortName(outcome)}});
      loose_passes_.Add({{"outcome", ShortName(outcome)}});
    }
    for (const KnownCheck& check : kKnownChecks) {
      for (const v1::Check::Status status : ValuesOf<v1::Check::Status>())
        known_checks_[{check.id, status}] = &CheckResults(std::string(check.id), status);
    }
    for (const auto& stage : metrics::SecondsIn({})) StageSeconds(stage.first);
  }

  void CountVerdict(const v1::Verdict& verdict) {
    if (verdict.cancelled()) return cancellations_.Increment();
    const prometheus::Labels outcome{{"outcome", ShortName(verdict.outcome())}};
    verdicts_.Add(outcome).Increment();
    if (verdict.loose_test()) loose_passes_.Add(outcome).Increment();
    if (!verdict.reused_from().empty()) reuses_.Increment();
    for (const v1::Check& check : verdict.checks()) {
      if (const auto known = known_checks_.find({check.id(), check.status()});
          known != known_checks_.end()) {
        known->second->Increment();
      } else {
        CheckResults(TitleOf(check.id()).empty() ? "other" : check.id(), check.status())
            .Increment();
      }
    }
    if (metrics::IsDuration(verdict.seconds())) audit_seconds_.Observe(verdict.seconds());
    for (const auto& [stage, seconds] : metrics::SecondsIn(verdict.stages())) {
      if (metrics::IsDuration(seconds)) StageSeconds(stage).Observe(seconds);
    }
  }

  void CountRetry() { retries_.Increment(); }
  void CountLapsedLease() { lapsed_leases_.Increment(); }
  void SetQueue(const Queue::Depth& depth, const Queue::Options& options) {
    for (const auto& [state, jobs] : {std::pair("queued", depth.queued), {"leased", depth.leased}})
      Set("assay_jobs", "Jobs without a verdict, by state.", jobs, {{"state", state}});
    Set("assay_stranded_jobs", "Queued jobs whose batch's requirements no device in service meets.",
        depth.stranded);
    Set("assay_max_queued_jobs", "How many jobs may wait: --max-queued.", options.max_queued);
    Set("assay_queue_age_seconds", "Time since the oldest queued job was submitted, or 0.",
        depth.oldest_seconds);
    Set("assay_batches", "Unfinished batches.", depth.batches);
  }

  void SetFleet(const std::vector<v1::WorkerStatus>& workers) {
    std::map<std::string, int> worker_counts{{"active", 0}, {"draining", 0}, {"silent", 0}};
    std::map<std::string, int> device_counts = worker_counts;
    device_counts["out_of_service"] = 0;
    double slots = 0;
    for (const v1::WorkerStatus& worker : workers) {
      ++worker_counts[ShortName(worker.state())];
      for (const v1::Device& device : worker.devices()) {
        const bool sound = device.trouble().empty();
        ++device_counts[sound ? ShortName(worker.state()) : "out_of_service"];
        if (sound && worker.state() == v1::WorkerStatus::STATE_ACTIVE) slots += device.slots();
      }
    }
    for (const auto& [state, count] : worker_counts)
      Set("assay_workers", "Workers, by state.", count, {{"state", state}});
    for (const auto& [state, count] : device_counts)
      Set("assay_devices", "Workers' devices, by state.", count, {{"state", state}});
    Set("assay_slots", "How many jobs the active devices take at once.", slots);
  }

  // The gauges are NaN while the database's disk does not say its size.
  void MeasureDisk(const std::filesystem::path& database) {
    std::error_code error;
    const std::filesystem::space_info disk = std::filesystem::space(database, error);
    const bool known = !error && disk.capacity > 0;
    Set("assay_disk_size_bytes", "The size of the database's file system.",
        known ? static_cast<double>(disk.capacity) : NAN);
    Set("assay_disk_available_bytes", "Room left on the database's file system.",
        known ? static_cast<double>(disk.available) : NAN);
  }

 private:
  prometheus::Counter& CheckResults(const std::string& id, v1::Check::Status status) {
    return checks_.Add({{"check", id}, {"status", ShortName(status)}});
  }

  prometheus::Histogram& StageSeconds(const std::string& stage) {
    // From one small launch to a night in the queue.
    return stage_seconds_.Add({{"stage", stage}}, Buckets{0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300,
                                                          900, 3600, 4 * 3600, 24 * 3600});
  }

  metrics::Counters& verdicts_ =
      AddCounters("assay_verdicts_total", "Verdicts stored, by outcome.");
  metrics::Counters& loose_passes_ = AddCounters(
      "assay_loose_test_passes_total", "Verdicts on kernels that pass the loose test, by outcome.");
  metrics::Counters& checks_ =
      AddCounters("assay_check_results_total", "Results of checks, by check and status.");
  // Finding a series by its labels is slow, and a verdict has twenty.
  std::map<std::pair<std::string_view, v1::Check::Status>, prometheus::Counter*> known_checks_;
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
