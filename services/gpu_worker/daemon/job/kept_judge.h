// A judge that outlives its job, to serve the next candidate of the same task in the same batch.
#pragma once

#include <memory>
#include <mutex>

#include "assay/v1/worker_service.pb.h"
#include "gpu_worker/sandbox/host/scratch.h"
#include "gpu_worker/sandbox/sandbox.h"

namespace assay::worker {

// Equal for pairs whose judges do the same work.
std::string TaskSideOf(v1::Pair pair);

struct JudgeSandbox {
  explicit JudgeSandbox(const std::filesystem::path& parent) : scratch(parent) {}

  const sandbox::Scratch scratch;
  std::unique_ptr<sandbox::Sandbox> process;
  int jobs_done = 0;
};

// Each slot has one. Thread-safe.
class KeptJudge {
 public:
  // Ends the judge instead, if no more is likely to come for it or it has done enough.
  void Keep(std::unique_ptr<JudgeSandbox> judge, const v1::Job& done);

  // The judge, if it may serve this job. Otherwise it is ended.
  std::unique_ptr<JudgeSandbox> TakeFor(const v1::Job& job);

  void Dismiss();

  // Of the job that it did last. Empty if there is no judge.
  [[nodiscard]] std::string lease() const;

 private:
  mutable std::mutex mutex_;
  std::unique_ptr<JudgeSandbox> judge_;
  v1::Job last_;
};

}  // namespace assay::worker
