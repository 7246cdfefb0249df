// A worker's Prometheus metrics, which docs/monitoring.md lists. They are served without a token,
// so they hold no submitted text and no kernel's outcome.
#pragma once

#include "assay/v1/worker_service.pb.h"
#include "metrics/labels.h"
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

// In the order of AttemptEnd.
inline constexpr std::array kAttemptEnds{"reported", "error", "lost", "released"};

inline prometheus::Labels AttemptLabels(size_t device, const char* end) {
  return {{"device", std::to_string(device)}, {"result", end}};
}

// Thread-safe. Devices go by their place in the worker's list.
class WorkerMetrics : public metrics::Registry {
 public:
  WorkerMetrics() {
    SetPhase("starting");
    SetConnected(false);
    CountStages({});
  }

  // For one thread. Until the first call the worker is starting.
  void SetState(const v1::HeartbeatRequest& state) {
    for (int index = 0; index < state.devices_size(); ++index)
      SetDevice(index, state.devices(index));
    SetPhase(state.draining() ? "draining" : "active");
  }

  void SetConnected(bool connected) {
    Set("assay_worker_connected", "1 if the last heartbeat was answered.", connected);
  }

  void StartAttempt(size_t device) { jobs_.Add(LabelsOf(device)).Increment(); }

  void CountStages(const v1::Stages& stages) {
    for (const auto& [stage, seconds] : metrics::SecondsIn(stages)) {
      if (stage != "queue")
        stage_seconds_.Add({{"stage", stage}})
            .Increment(metrics::IsDuration(seconds) ? seconds : 0);
    }
  }

  void EndAttempt(size_t device, AttemptEnd end) {
    jobs_.Add(LabelsOf(device)).Decrement();
    attempts_.Add(AttemptLabels(device, kAttemptEnds.at(static_cast<size_t>(end)))).Increment();
  }

  static prometheus::Labels LabelsOf(size_t device) { return {{"device", std::to_string(device)}}; }

 private:
  void SetPhase(std::string_view phase) {
    for (const char* known : {"starting", "active", "draining"})
      Set("assay_worker_state", "1 for the state that the worker is in.", known == phase,
          {{"state", known}});
  }

  void SetDevice(size_t index, const v1::Device& device) {
    const prometheus::Labels labels = LabelsOf(index);
    const bool was_healthy = !healthy_.Has(labels) || healthy_.Add(labels).Value() == 1;
    const bool healthy = device.trouble().empty();
    outages_.Add(labels).Increment(was_healthy && !healthy ? 1 : 0);
    healthy_.Add(labels).Set(healthy ? 1 : 0);
    Set("assay_worker_slots", "How many jobs a device takes at once.", device.slots(), labels);
    // A series that starts at its first event has no rate for that event.
    jobs_.Add(labels);
    for (const char* end : kAttemptEnds) attempts_.Add(AttemptLabels(index, end));
  }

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
