// Audits that a worker gives itself now and then, to see that a device still computes well.
#pragma once

#include <map>
#include <memory>

#include "assay/v1/worker_service.pb.h"
#include "metrics/registry.h"

namespace assay::worker {

// Each device has one. Thread-safe.
class SelfCheck {
 public:
  struct Subject {
    std::string device;
    // Which kind of each that the device has.
    std::map<std::string, std::string> features;
    // The worker's metrics, and the device's labels among them.
    metrics::Registry& registry;
    prometheus::Labels labels;
  };
  using Maker = std::function<std::unique_ptr<SelfCheck>(const Subject&)>;

  virtual ~SelfCheck() = default;

  // 0 if the worker runs no rounds of its own.
  [[nodiscard]] virtual double SecondsBetweenRounds() const = 0;
  // They have no lease.
  [[nodiscard]] virtual std::vector<v1::Job> NewRound() const = 0;

  // Sees each verdict of the device, whoever asked for it, and may change it.
  virtual void Note(const v1::Job& job, v1::Verdict& verdict) = 0;
  // Adds the latest results.
  virtual void AddTo(v1::Device& device) const = 0;
};

}  // namespace assay::worker
