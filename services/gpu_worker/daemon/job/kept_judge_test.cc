#include "gpu_worker/daemon/job/kept_judge.h"

#include <gtest/gtest.h>

namespace assay::worker {
namespace {

class KeptJudgeTest : public testing::Test {
 protected:
  KeptJudgeTest() {
    job_.set_lease("lease");
    job_.set_batch_id("batch");
    job_.set_more_of_task(true);
    job_.mutable_pair()->set_reference("task");
  }

  std::unique_ptr<JudgeSandbox> NewJudge() {
    return std::make_unique<JudgeSandbox>(folder_.path());
  }
  [[nodiscard]] bool AllHaveEnded() const { return std::filesystem::is_empty(folder_.path()); }

  sandbox::Scratch folder_;
  v1::Job job_;
  KeptJudge kept_;
};

TEST_F(KeptJudgeTest, ServesAnotherCandidateOfItsTaskOnce) {
  kept_.Keep(NewJudge(), job_);
  EXPECT_EQ(kept_.lease(), "lease");
  job_.mutable_pair()->set_candidate("another");
  EXPECT_TRUE(kept_.TakeFor(job_));
  EXPECT_EQ(kept_.lease(), "");
  EXPECT_FALSE(kept_.TakeFor(job_));
}

TEST_F(KeptJudgeTest, IsEndedByAJobOfAnotherBatchOrTask) {
  std::vector others(4, job_);
  others[0].set_batch_id("another");
  others[1].mutable_pair()->set_reference("another");
  others[2].mutable_pair()->set_entry_point("Another");
  others[3].mutable_pair()->set_contract("{}");
  for (const v1::Job& other : others) {
    kept_.Keep(NewJudge(), job_);
    ASSERT_FALSE(AllHaveEnded());
    EXPECT_FALSE(kept_.TakeFor(other));
    EXPECT_TRUE(AllHaveEnded());
  }
}

TEST_F(KeptJudgeTest, IsNotKeptAfterItsTasksLastJob) {
  job_.set_more_of_task(false);
  kept_.Keep(NewJudge(), job_);
  EXPECT_TRUE(AllHaveEnded());
}

TEST_F(KeptJudgeTest, ServesAtMostSixtyFourJobs) {
  int jobs = 0;
  for (auto judge = NewJudge(); judge && jobs < 1000; judge = kept_.TakeFor(job_)) {
    ++jobs;
    kept_.Keep(std::move(judge), job_);
  }
  EXPECT_EQ(jobs, 64);
}

}  // namespace
}  // namespace assay::worker
