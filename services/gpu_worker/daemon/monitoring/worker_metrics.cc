#include "gpu_worker/daemon/monitoring/worker_metrics.h"

#include "metrics/labels.h"

namespace assay::worker {
namespace {

// In the order of AttemptEnd.
constexpr std::array kAttemptEnds{"reported", "error", "lost", "released"};

prometheus::Labels AttemptLabels(size_t device, const char* end) {
  return {{"device", std::to_string(device)}, {"result", end}};
}

}  // namespace

WorkerMetrics::WorkerMetrics() {
  SetPhase("starting");
  SetConnected(false);
  CountStages({});
}

void WorkerMetrics::SetPhase(std::string_view phase) {
  for (const char* known : {"starting", "active", "draining"})
    Set("assay_worker_state", "1 for the state that the worker is in.", known == phase,
        {{"state", known}});
}

void WorkerMetrics::SetState(const v1::HeartbeatRequest& state) {
  for (int index = 0; index < state.devices_size(); ++index) SetDevice(index, state.devices(index));
  SetPhase(state.draining() ? "draining" : "active");
}

void WorkerMetrics::SetDevice(size_t index, const v1::Device& device) {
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

void WorkerMetrics::StartAttempt(size_t device) { jobs_.Add(LabelsOf(device)).Increment(); }

void WorkerMetrics::CountStages(const v1::Stages& stages) {
  for (const auto& [stage, seconds] : metrics::SecondsIn(stages)) {
    if (stage != "queue")
      stage_seconds_.Add({{"stage", stage}}).Increment(metrics::IsDuration(seconds) ? seconds : 0);
  }
}

void WorkerMetrics::EndAttempt(size_t device, AttemptEnd end) {
  jobs_.Add(LabelsOf(device)).Decrement();
  attempts_.Add(AttemptLabels(device, kAttemptEnds.at(static_cast<size_t>(end)))).Increment();
}

}  // namespace assay::worker
