// The latest check of the GDN kernels on one device, whoever asked for it.
#pragma once

#include <map>
#include <mutex>

#include "assay/v1/worker_service.pb.h"
#include "gpu_worker/daemon/runner/options.h"

namespace assay::worker {

// Between a worker's own checks on a device, or 0 if it makes none.
double SecondsBetweenGdnChecks(const Options& options, const std::string& back_end);

// One of those, with a seed of its own.
v1::Job OwnGdnJob(std::string_view member, bool on_cpu);

// Thread-safe.
class GdnWatch {
 public:
  explicit GdnWatch(std::string back_end) : back_end_(std::move(back_end)) {}

  // Completes `verdict.gdn` if the job was such a check. `now` is in seconds since 1970.
  void Note(const v1::Job& job, v1::Verdict& verdict, double now);

  void AddTo(v1::Device& device) const;

 private:
  const std::string back_end_;
  mutable std::mutex mutex_;
  std::map<std::string, v1::GdnResult> latest_;
};

}  // namespace assay::worker
