// A worker's Prometheus metrics, which docs/monitoring.md lists. They are served without a token,
// so they hold no submitted text and no kernel's outcome.
#pragma once

#include "assay/v1/worker_service.pb.h"
#include "metrics/registry.h"

namespace assay::worker {

// How a job that was leased left the worker.
enum class AttemptEnd {
  // The coordinator has its verdict.
  kReported,
  // The coordinator has been told that the service failed on it.
  kError,
  // Its lease lapsed or its batch was cancelled, or the report could not be delivered.
  kLost,
  // It was given back as the worker stopped.
  kReleased,
};

// Thread-safe. Devices go by their place in the worker's list.
class WorkerMetrics : public metrics::Registry {
 public:
  WorkerMetrics();

  // For one thread. Until the first call the worker is starting.
  void SetState(const v1::HeartbeatRequest& state);
  void SetConnected(bool connected) {
    Set("assay_worker_connected", "1 if the last heartbeat was answered.", connected);
  }

  void StartAttempt(size_t device);
  void CountStages(const v1::Stages& stages);
  void EndAttempt(size_t device, AttemptEnd end);

  static prometheus::Labels LabelsOf(size_t device) { return {{"device", std::to_string(device)}}; }

 private:
  void SetPhase(std::string_view phase);
  void SetDevice(size_t index, const v1::Device& device);

  metrics::Gauges& jobs_ = AddGauges("assay_worker_jobs", "Jobs in hand, by device.");
  metrics::Gauges& healthy_ =
      AddGauges("assay_worker_device_healthy", "1 if a device passed its last self-test.");
  metrics::Counters& outages_ = AddCounters("assay_worker_device_outages_total",
                                            "Times that a device was taken out of service.");
  metrics::Counters& attempts_ = AddCounters("assay_worker_attempts_total",
                                             "Attempts at jobs, by device and by how they ended.");
  metrics::Counters& stage_seconds_ =
      AddCounters("assay_worker_stage_seconds_total", "Wall time of finished attempts, by stage.");
};

}  // namespace assay::worker
