#include "gpu_worker/judge/fair_kernel.h"

#include <gtest/gtest.h>

namespace assay::runner {
namespace {

using verify::Fault;

// A candidate on a card, and the shares of its memory that it and all others hold.
struct Scene : verify::Kernel {
  verify::Reply Build(const verify::Setup& /*setup*/, int64_t /*max_bytes*/) override {
    return {.fault = fault};
  }
  verify::Reply Run(const verify::Call& /*call*/) override { return {.fault = fault}; }

  Fault fault = Fault::kNone;
  bool alone = true;
  double candidate_holds = 0.01;
  double others_hold = 0.01;
  FairKernel fair{*this,
                  {.has_been_alone = [this] { return alone; },
                   .free_share = [this] { return 1 - candidate_holds - others_hold; },
                   .end_candidate =
                       [this] {
                         candidate_holds = 0;
                         return "last words";
                       }}};
};

TEST(FairKernel, BlamesNobodyForMemoryOrTimeBesideOtherJobs) {
  Scene scene;
  scene.alone = false;
  for (const Fault fault : {Fault::kOutOfMemory, Fault::kTimedOut}) {
    scene.fault = fault;
    EXPECT_THROW(scene.fair.Run({}), std::runtime_error);
    EXPECT_THROW(scene.fair.Build({}, 0), std::runtime_error);
  }
  EXPECT_THROW(scene.fair.MakeRoom(), std::runtime_error);
  scene.fault = Fault::kCrashed;
  EXPECT_EQ(scene.fair.Run({}).fault, Fault::kCrashed);
}

TEST(FairKernel, BlamesACandidateThatIsAloneOnlyIfMostOfTheCardWasItsToUse) {
  Scene scene;
  scene.fault = Fault::kTimedOut;
  EXPECT_EQ(scene.fair.Run({}).fault, Fault::kTimedOut);
  scene.fault = Fault::kOutOfMemory;
  scene.candidate_holds = 0.9;
  EXPECT_EQ(scene.fair.Run({}).fault, Fault::kOutOfResources);
  scene.others_hold = 0.3;
  EXPECT_EQ(scene.fair.Run({}).fault, Fault::kOutOfMemory);
}

TEST(FairKernel, FailsACandidateThatLeavesTheReferenceNoRoom) {
  Scene scene;
  scene.candidate_holds = 0.7;
  scene.fair.MakeRoom();
  EXPECT_EQ(scene.candidate_holds, 0);
  scene.fault = Fault::kOutOfMemory;
  EXPECT_EQ(scene.fair.Run({}).fault, Fault::kOutOfMemory);
  scene.candidate_holds = 0.8;
  EXPECT_THROW(scene.fair.MakeRoom(), verify::Halt);
}

}  // namespace
}  // namespace assay::runner
