#include "gpu_worker/daemon/job/kept_judge.h"

namespace assay::worker {
namespace {

// Bounds what a task can pile up in it.
constexpr int kMostJobs = 64;

// A task's code can change anything in its judge, and each batch has its own seed.
bool ShareATask(const v1::Job& one, const v1::Job& other) {
  return one.batch_id() == other.batch_id() && TaskSideOf(one.pair()) == TaskSideOf(other.pair());
}

}  // namespace

std::string TaskSideOf(v1::Pair pair) {
  pair.clear_id();
  pair.clear_task();  // Only a name for reports.
  pair.clear_candidate();
  pair.clear_candidate_entry_point();
  return pair.SerializeAsString();
}

void KeptJudge::Keep(std::unique_ptr<JudgeSandbox> judge, const v1::Job& done) {
  if (!done.more_of_task() || ++judge->jobs_done == kMostJobs) return;
  const std::lock_guard lock(mutex_);
  judge_ = std::move(judge);
  last_ = done;
}

std::unique_ptr<JudgeSandbox> KeptJudge::TakeFor(const v1::Job& job) {
  const std::lock_guard lock(mutex_);
  if (!ShareATask(last_, job)) judge_.reset();
  return std::move(judge_);
}

void KeptJudge::Dismiss() {
  const std::lock_guard lock(mutex_);
  judge_.reset();
}

std::string KeptJudge::lease() const {
  const std::lock_guard lock(mutex_);
  return judge_ ? last_.lease() : "";
}

}  // namespace assay::worker
