#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/network/http/message.h"
#include "base/network/http/pace.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(HttpRequestTest, DecodesItsQueryButNotItsPath) {
  HttpRequest request;
  request.SetTarget("/a%2Fb+?x=1+%2B%3d=&&%79&z=%zz%4z%-1%4");
  EXPECT_EQ(request.path, "/a%2Fb+");
  EXPECT_THAT(request.parameters,
              ElementsAre(Pair("x", "1 +=="), Pair("y", ""), Pair("z", "%zz%4z%-1%4")));
  EXPECT_EQ(PercentDecoded("%00+%C3%A9"), std::string("\0+é", 4));
}

TEST(MetricsPageTest, AReadingServesOnlyRequestsThatCameBeforeIt) {
  int readings = 0;
  const HttpHandler page = MetricsPage([&] { return std::to_string(++readings); });
  const HttpRequest early{.arrived =
                              std::chrono::steady_clock::now() - std::chrono::microseconds(1)};
  EXPECT_EQ(page(early).body, "1");
  EXPECT_EQ(page(early).body, "1");
  EXPECT_EQ(page({.arrived = std::chrono::steady_clock::now()}).body, "2");
}

TEST(PaceTest, ACrowdGetsItsShareAndABurst) {
  constexpr double kCores = 0.1;
  std::mt19937 random(1);
  for (const double dearest : {0.0001, 0.005, 0.08}) {
    Pace pace(kCores);
    double now = 0;
    double spent = 0;
    while (now < 100) {
      const double cost = std::uniform_real_distribution(0.0, dearest)(random);
      spent += cost + Pace::kLeastSeconds;
      now += cost;
      now += pace.Charge(now, cost, /*crowded=*/true);
    }
    EXPECT_NEAR(spent, now * kCores + Pace::kBurstSeconds, 0.1) << dearest;
  }
}

TEST(PaceTest, ALoneClientHardlyRestsAndLeavesNoLongDebt) {
  Pace pace(0.1);
  EXPECT_EQ(pace.Charge(0, 0.4, /*crowded=*/true), 0);
  EXPECT_EQ(pace.Charge(1, 60, /*crowded=*/false), Pace::kLongestRestAlone);
  EXPECT_EQ(pace.Charge(3, 0.05, /*crowded=*/true), 0);
}

}  // namespace
}  // namespace assay
