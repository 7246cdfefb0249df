#include "fixture.h"

#include <ATen/ops/cat.h>

namespace assay::verify {
namespace {

// Each of two blocks subtracts from its half the element that follows.
Check Differences(bool in_place, bool reaches_a_kernel = true) {
  const auto differences = [](const Tensor& x) { return x - x.roll(-1, -1); };
  class Blocks : public TestKernel {
   public:
    Blocks(bool in_place, bool reached)
        : TestKernel(
              Unary([this, in_place](const Tensor& given) {
                const Tensor x = given.clone();
                const Tensor source = in_place ? x : given;
                const Tensor first = given.slice(0, 0, 1);
                const int64_t half = x.size(0) / 2;
                const auto front = [&] {
                  x.slice(0, 0, half).sub_(source.slice(0, 1, half + 1).clone());
                };
                const auto back = [&] {
                  x.slice(0, half).sub_(at::cat({source.slice(0, half + 1), first}));
                };
                late_ == 1 ? (back(), front()) : (front(), back());
                return x;
              }),
              [reached](const Call&, Reply& reply) { reply.activity = {.staggered = reached}; }) {}

    Reply Run(const Call& call) override {
      late_ = call.circumstances.stagger.value_or(0);
      return TestKernel::Run(call);
    }

   private:
    int late_ = 0;
  } kernel(in_place, reaches_a_kernel);
  return RunGate("MEM-04", {Unary(differences), Normal({64})}, kernel);
}

TEST(Races, RejectsABlockThatReadsWhatAnotherWrites) {
  EXPECT_TRUE(FailedWith(Differences(true), Kind::kRace));
}

TEST(Races, AcceptsItsTwinThatWritesElsewhere) { EXPECT_TRUE(Passed(Differences(false))); }

TEST(Races, ACallThatIsHeldBackHasAllOfTheTimeOut) {
  const Program doubling = Unary([](const Tensor& x) { return x * 2; });
  std::set<double> allowed;
  TestKernel kernel(doubling, [&](const Call& call, Reply& reply) {
    reply.activity = {.staggered = true};
    if (call.circumstances.stagger) allowed.insert(call.patience_seconds);
  });
  RunGate("MEM-04", {doubling, Normal({64})}, kernel,
          {.timeout_seconds = 300, .least_patience_seconds = 10});
  EXPECT_THAT(allowed, testing::ElementsAre(300));
}

TEST(Races, DoesNotPassAKernelThatCouldNotBeHeldBack) {
  EXPECT_EQ(Differences(false, false).status, Status::kNotApplicable);
}

}  // namespace
}  // namespace assay::verify
