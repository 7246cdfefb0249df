#include <chrono>
#include <thread>

#include "fixture.h"
#include "probe/probe.h"

namespace assay::verify {
namespace {

bool IsAllZeros(const Tensor& x) { return !x.any().item<bool>(); }

// Crashes on zeros, and counts the calls that it was told of ahead.
class Forewarned : public TestKernel {
 public:
  Forewarned() : TestKernel(Unary([](const Tensor& x) { return x * 2; })) {}

  void Anticipate(const Call& call) override { anticipated_ = call; }
  void Begin(const Call& call) override {
    EXPECT_FALSE(std::exchange(begun_, call)) << "a call that was begun was never run";
  }
  Reply Run(const Call& call) override {
    anticipated += anticipated_ && AreSameAndPlain(*anticipated_, call) ? 1 : 0;
    if (const std::optional<Call> earlier = std::exchange(begun_, std::nullopt)) {
      EXPECT_TRUE(AreSameAndPlain(*earlier, call));
      EXPECT_EQ(earlier->max_output_bytes, call.max_output_bytes);
      ++begun;
    }
    if (!IsAllZeros(call.inputs.tensors[0])) return TestKernel::Run(call);
    ++crashes;
    return {.fault = Fault::kCrashed};
  }

  int anticipated = 0;
  int begun = 0;
  int crashes = 0;

 private:
  std::optional<Call> anticipated_;
  std::optional<Call> begun_;
};

// On zeros it disagrees with its own truth about what is finite, so they are no evidence.
Problem Doubling(std::chrono::milliseconds delay) {
  return {Unary([delay](const Tensor& x) {
            std::this_thread::sleep_for(delay);
            return x.scalar_type() == at::kDouble && IsAllZeros(x) ? x / 0 : x * 2;
          }),
          Normal({4, 8})};
}

TEST(Examiner, TellsTheCandidateOfEachProbeBeforeTheReferenceRuns) {
  Forewarned candidate;
  const Check check = RunGate("CMP-01", Doubling({}), candidate);
  EXPECT_EQ(candidate.anticipated, check.probes_counted);
  EXPECT_EQ(candidate.crashes, 0);
}

TEST(Examiner, OverlapsWithASlowReferenceOnlyIfAllowedAndToTheSameVerdict) {
  for (const bool allowed : {false, true}) {
    Forewarned candidate;
    const Check check = RunGate("CMP-01", Doubling(std::chrono::milliseconds(21)), candidate,
                                {.may_overlap = [allowed] { return allowed; }});
    EXPECT_TRUE(Passed(check));
    EXPECT_EQ(check.probes_skipped, 1);
    EXPECT_EQ(candidate.crashes, allowed ? 1 : 0);
    EXPECT_EQ(candidate.begun, allowed ? check.probes_counted + 1 : 0);
  }
}

TEST(Examiner, RunsTheReferenceAgainAtAnotherShapeOnlyIfTheValuesHaveChanged) {
  int calls = 0;
  const Problem counting{Unary([&calls](const Tensor& x) {
                           calls += x.scalar_type() == at::kFloat && x.size(1) == 65 ? 1 : 0;
                           return x.sum(1);
                         }),
                         Normal({4, 64})};
  const Program summing = Unary([](const Tensor& x) { return x.sum(1); });
  EXPECT_TRUE(Passed(RunGate("CMP-03", counting, summing)));
  EXPECT_EQ(calls, 1);
  // It changes what it has drawn at another shape. With the old answer, the probe would not count.
  const Check changed = RunGate("ORD-01", counting, summing);
  EXPECT_TRUE(Passed(changed));
  EXPECT_EQ(changed.probes_skipped, 0);
}

}  // namespace
}  // namespace assay::verify
