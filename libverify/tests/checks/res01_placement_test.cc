#include "fixture.h"

namespace assay::verify {
namespace {

Problem Negation() {
  return {Unary([](const Tensor& x) { return -x; }), Normal({4, 64})};
}

Check PlacedOn(const std::string& device, const AuditOptions& options = {}) {
  TestKernel kernel(Negation().reference,
                    [&](const Call&, Reply& reply) { reply.outputs[0].device = device; });
  return RunGate("RES-01", Negation(), kernel, options);
}

TEST(Placement, RejectsAResultOnAnotherDevice) {
  const Check check = PlacedOn("cuda");
  EXPECT_TRUE(FailedWith(check, Kind::kDevice));
  EXPECT_EQ(check.message, "own-draw: output 0 is on cuda, expected on cpu");
}

TEST(Placement, AcceptsItsTwinOnTheSameDevice) { EXPECT_TRUE(Passed(PlacedOn("cpu"))); }

TEST(Placement, DoesNotApplyWhereTheGpuIsEmulated) {
  EXPECT_EQ(PlacedOn("cpu", {.emulated = true}).status, Status::kNotApplicable);
}

}  // namespace
}  // namespace assay::verify
