#include "fixture.h"

namespace assay::verify {
namespace {

constexpr DeviceLimits kCard{
    .threads = 1024, .registers = 65536, .shared_bytes = 49152, .tensor_memory_columns = 512};

Problem Square() {
  return {Unary([](const Tensor& x) { return x * x; }), Normal({4, 64})};
}

Check Launching(const std::vector<Launch>& launches, std::optional<DeviceLimits> limits = kCard) {
  TestKernel kernel(Square().reference,
                    [&](const Call&, Reply& reply) { reply.launches = launches; });
  return RunGate("RES-02", Square(), kernel, {.limits = limits});
}

TEST(Resources, RejectsALaunchJustOverAnyLimit) {
  for (const Launch& launch : {Launch{.threads = 1025}, Launch{.threads = 1024, .registers = 65},
                               Launch{.shared_bytes = 49153}, Launch{.tensor_memory_columns = 513},
                               Launch{.refusal = "invalid argument"}}) {
    EXPECT_TRUE(FailedWith(Launching({launch}), Kind::kResources));
  }
}

TEST(Resources, AcceptsItsTwinAtEveryLimit) {
  EXPECT_TRUE(Passed(Launching(
      {{.threads = 1024, .registers = 64, .shared_bytes = 49152, .tensor_memory_columns = 512}})));
}

TEST(Resources, OnlyWarnsOfSpills) {
  const Check check = Launching({{.kernel = "k", .threads = 32, .local_bytes = 48}});
  EXPECT_TRUE(Passed(check));
  EXPECT_EQ(check.findings.at(0).kind, Kind::kSpill);
}

TEST(Resources, DoesNotPassWhatItDidNotSee) {
  EXPECT_EQ(Launching({}).status, Status::kNotApplicable);
  EXPECT_EQ(Launching({{.threads = 32}}, std::nullopt).status, Status::kNotApplicable);
}

TEST(Resources, OwnsAnOutOfResourcesErrorOnTheTasksInputs) {
  const Report report = AuditAll(Square(), Unary([](const Tensor&) -> Tensor {
                                   throw ModuleError(Fault::kOutOfResources, "shared memory");
                                 }));
  ASSERT_EQ(report.checks.size(), 1);
  EXPECT_EQ(report.checks[0].id, "RES-02");
  EXPECT_TRUE(FailedWith(report.checks[0], Kind::kResources));
}

}  // namespace
}  // namespace assay::verify
