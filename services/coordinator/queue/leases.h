// The jobs that are out on lease, and when each lease runs out.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "store/jobs.h"

namespace assay::coordinator {

// All that it takes to make a job's evidence into its verdict. It never changes under one lease.
struct Brief {
  store::OpenJob job;
  store::JobFacts facts;
  v1::Settings settings;
};

// Thread-safe, so that a report can find its brief while a write goes on.
class Leases {
 public:
  struct Held {
    std::shared_ptr<const Brief> brief;
    double expiry = 0;
  };
  using ByLease = std::map<std::string, Held>;

  void Hold(Brief brief, double expiry) {
    const std::lock_guard lock(mutex_);
    Held& held = held_[brief.job.lease];
    held = {std::make_shared<const Brief>(std::move(brief)), expiry};
  }

  // Both give null if the lease is not held.
  [[nodiscard]] std::shared_ptr<const Brief> Find(const std::string& lease) const {
    const std::lock_guard lock(mutex_);
    const auto found = held_.find(lease);
    return found == held_.end() ? nullptr : found->second.brief;
  }
  std::shared_ptr<const Brief> End(const std::string& lease) {
    const std::lock_guard lock(mutex_);
    const auto ended = held_.extract(lease);
    return ended ? ended.mapped().brief : nullptr;
  }

  // For everything else. `work` must be short, and not call this object.
  template <typename Work>
  auto With(const Work& work) {
    const std::lock_guard lock(mutex_);
    return work(held_);
  }

 private:
  mutable std::mutex mutex_;
  ByLease held_;
};

}  // namespace assay::coordinator
