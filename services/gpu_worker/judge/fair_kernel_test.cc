#include "gpu_worker/judge/fair_kernel.h"

#include <ATen/ops/empty.h>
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

TEST(FairKernel, BlamesACandidateThatIsAloneOnlyIfHalfOfTheCardWasItsToUse) {
  Scene scene;
  scene.fault = Fault::kTimedOut;
  EXPECT_EQ(scene.fair.Run({}).fault, Fault::kTimedOut);
  scene.fault = Fault::kOutOfMemory;
  scene.candidate_holds = 0.5;
  scene.others_hold = 0.45;
  EXPECT_EQ(scene.fair.Run({}).fault, Fault::kOutOfResources);
  scene.others_hold = 0.55;
  EXPECT_EQ(scene.fair.Run({}).fault, Fault::kOutOfMemory);
}

TEST(FairKernel, AReferenceThatDidNotFitExcusesOnlyACallLargerThanAnyAnswered) {
  const auto of_size = [](int64_t size) { return verify::Call{.inputs = {{at::empty({size})}}}; };
  Scene scene;
  scene.fair.Run(of_size(8));
  scene.fair.MakeRoom();
  scene.fault = Fault::kOutOfMemory;
  EXPECT_EQ(scene.fair.Run(of_size(8)).fault, Fault::kOutOfResources);
  EXPECT_EQ(scene.fair.Run(of_size(9)).fault, Fault::kOutOfMemory);
}

TEST(FairKernel, FailsACandidateThatLeavesTheReferenceNoRoom) {
  Scene scene;
  scene.candidate_holds = 0.7;
  scene.fair.MakeRoom();
  EXPECT_EQ(scene.candidate_holds, 0);
  scene.fault = Fault::kOutOfMemory;
  EXPECT_EQ(scene.fair.Run({}).fault, Fault::kOutOfResources);
  scene.candidate_holds = 0.8;
  EXPECT_THROW(scene.fair.MakeRoom(), verify::Halt);
}

TEST(FairKernel, BlamesTheJudgesLackOfMemoryOnACandidateOnlyIfTheJudgeHeldLessOrLittle) {
  const verify::Check undecided{.findings = {{.severity = verify::Finding::Severity::kInconclusive,
                                              .kind = verify::Finding::Kind::kUndecided,
                                              .message = "the judge ran out of device memory"}}};
  const auto is_blamed = [&](double candidate_holds, double others_hold, bool within_a_check) {
    Scene scene;
    scene.fair.Run({});
    scene.candidate_holds = candidate_holds;
    scene.others_hold = others_hold;
    try {
      if (within_a_check) {
        scene.fair.MakeRoom();
        scene.fair.BlameFor(undecided);
      } else {
        scene.fair.BlameFor(std::runtime_error("the reference ran out of device memory"));
      }
    } catch (const verify::Halt& halt) {
      return halt.outcome == verify::Outcome::kFail;
    }
    return false;
  };
  for (const bool within_a_check : {false, true}) {
    EXPECT_TRUE(is_blamed(0.7, 0.3, within_a_check));
    EXPECT_TRUE(is_blamed(0, 0.1, within_a_check));
    EXPECT_FALSE(is_blamed(0.3, 0.7, within_a_check));
  }
}

TEST(FairKernel, BlamesNoCandidateForAnotherErrorOrForATaskThatNeverFitted) {
  Scene scene;
  EXPECT_NO_THROW(
      scene.fair.BlameFor(std::runtime_error("the reference ran out of device memory")));
  scene.fair.Run({});
  scene.candidate_holds = 0.7;
  EXPECT_NO_THROW(scene.fair.BlameFor(std::runtime_error("the sandbox lost its keeper")));

  Scene too_large;
  too_large.fair.ExpectShortage();
  too_large.fair.Run({});
  too_large.candidate_holds = 0.4;
  EXPECT_NO_THROW(
      too_large.fair.BlameFor(std::runtime_error("the reference ran out of device memory")));
}

}  // namespace
}  // namespace assay::runner
