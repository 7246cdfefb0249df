#include "fixture.h"

#include <ATen/ops/cat.h>

namespace assay::verify {
namespace {

Problem WithTies(const char* ties, const Program& reference) {
  return {reference, Normal({6, 50}), "[]", {.contract = {.ties = ties}}};
}

Tensor LastLargest(const Tensor& x) { return x.size(-1) - 1 - x.flip(-1).argmax(-1); }

TEST(Ties, GoToTheFirstWhereThatIsOwed) {
  const Program first = Unary([](const Tensor& x) { return x.argmax(-1); });
  EXPECT_TRUE(
      FailedOn(RunGate("CMP-01", WithTies("first", first), Unary(LastLargest)), "equal-halves"));
  EXPECT_TRUE(Passed(RunGate("CMP-01", WithTies("first", first), first)));
  EXPECT_TRUE(Passed(RunGate("CMP-01", WithTies("any", first), Unary(LastLargest))));
}

TEST(Ties, MayGoAnyWayInATopKButNotTwiceToOneElement) {
  const Problem top =
      WithTies("any", Unary([](const Tensor& x) { return std::get<1>(x.topk(2)); }));
  const auto by_search = [](bool strikes_out) {
    return Unary([=](const Tensor& x) {
      const Tensor best = LastLargest(x).unsqueeze(-1);
      const Tensor rest = x.scatter(-1, best, -HUGE_VAL);
      const Tensor equal = (strikes_out ? rest : x) == rest.amax(-1, true);
      return at::cat({best, LastLargest(equal.to(at::kByte)).unsqueeze(-1)}, -1);
    });
  };
  EXPECT_TRUE(FailedOn(RunGate("CMP-01", top, by_search(false)), "equal-halves"));
  EXPECT_TRUE(Passed(RunGate("CMP-01", top, by_search(true))));
}

}  // namespace
}  // namespace assay::verify
