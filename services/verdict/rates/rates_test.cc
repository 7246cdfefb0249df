#include "verdict/rates/rates.h"

#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "verdict/rates/exact_tests.h"

namespace assay {
namespace {

constexpr double kAlpha = 0.05;

// Counts the ways to deal each stratum's kernels to the two nights.
double ByEnumeration(const std::vector<Stratum>& strata, size_t next, int64_t needed) {
  if (next == strata.size()) return needed <= 0 ? 1 : 0;
  const auto& [before, after] = strata[next];
  const unsigned failures = (1U << (before.count + after.count)) - 1;
  double sum = 0;
  double deals = 0;
  for (unsigned later = 0; later < 1U << (before.of + after.of); ++later) {
    if (std::popcount(later) != after.of) continue;
    sum += ByEnumeration(strata, next + 1, needed - std::popcount(later & failures));
    ++deals;
  }
  return sum / deals;
}

TEST(ExactTest, AgreesWithCountingEveryDeal) {
  std::mt19937 random(1);
  const auto draw = [&] {
    const auto of = static_cast<int64_t>(random() % 4);
    return Share{static_cast<int64_t>(random() % (of + 1)), of};
  };
  for (int round = 0; round < 200; ++round) {
    std::vector<Stratum> strata(1 + round % 3);
    int64_t seen = 0;
    for (Stratum& stratum : strata) {
      stratum = {draw(), draw()};
      seen += stratum.after.count;
    }
    EXPECT_NEAR(TestForRise(strata).p, ByEnumeration(strata, 0, seen), 1e-12) << round;
  }
}

TEST(ExactTest, ManyLikeStrataFollowTheBinomialLaw) {
  // Each is a toss of a coin: the one failure is on the later night, or on the earlier.
  std::vector<Stratum> strata(60, {{0, 1}, {1, 1}});
  strata.resize(100, {{1, 1}, {0, 1}});
  strata.resize(137, {{2, 2}, {3, 3}});
  EXPECT_NEAR(TestForRise(strata).p, 0.028443966820490, 1e-13);
}

TEST(ExactTest, NearsTheNormalLawOnLargeCounts) {
  // 448 more failures of 100,000 are 2.00 standard errors.
  EXPECT_NEAR(TestForRise({{{49'776, 100'000}, {50'224, 100'000}}}).p, 0.0228, 0.0002);
  EXPECT_EQ(TestForRise({{{0, 100'000}, {90'000, 100'000}}}).p, 1e-15);
  EXPECT_NEAR(TestForRise({{{90'000, 100'000}, {0, 100'000}}}).p, 1, 1e-6);
}

TEST(ExactTest, TheCorrectionCountsOnlyTestsThatCouldReachSoLow) {
  const ExactTest rose = TestForRise({{{0, 4}, {4, 4}}});
  const ExactTest could_have = TestForRise({{{2, 4}, {2, 4}}});
  const ExactTest could_not = TestForRise({{{0, 4}, {1, 4}}});
  EXPECT_NEAR(CorrectedForMany({rose, could_have, could_have, could_not})[0], 3.0 / 70, 1e-12);
  ExactTest twice = could_have;
  twice.times = 2;
  EXPECT_NEAR(CorrectedForMany({rose, twice})[0], 3.0 / 70, 1e-12);
}

// Samples kernels for 30 tasks, from easy to hard. A failure is seen by one check or two.
struct Generator {
  // Of the easier tasks, and of the harder.
  std::array<int, 2> samples{8, 8};
  // Added to the chance of each failure.
  double worse = 0;
  int broken_task = -1;
  // The chance that MEM-01 finds a fault as well, in a kernel that fails anyway.
  double out_of_bounds = 0;

  Side Night(std::mt19937& random) const {
    const auto happens = [&](double chance) {
      return static_cast<double>(random()) < chance * 0x1p32;
    };
    Side side;
    for (int task = 0; task < 30; ++task) {
      const double chance = task == broken_task ? 1 : 0.02 + 0.028 * task + worse;
      for (int sample = 0; sample < samples.at(task / 15); ++sample) {
        v1::Verdict verdict;
        verdict.set_task(std::to_string(task));
        const auto fail = [&](const std::string& id) {
          verdict.add_checks()->set_id(id);
          verdict.mutable_checks()->rbegin()->set_status(v1::Check::STATUS_FAIL);
        };
        verdict.set_outcome(happens(chance) ? v1::OUTCOME_FAIL : v1::OUTCOME_PASS);
        if (verdict.outcome() == v1::OUTCOME_FAIL) {
          fail("check " + std::to_string(task % 3));
          if (happens(0.5)) fail("check " + std::to_string(3 + random() % 5));
          if (happens(out_of_bounds)) fail("MEM-01");
        }
        side.Add(side.size, verdict);
      }
    }
    return side;
  }
};

// On how many of 400 pairs of nights `found` holds.
int Alarms(const Generator& before, const Generator& after,
           const std::function<bool(const Rates&)>& found) {
  std::mt19937 random(1);
  int alarms = 0;
  for (int night = 0; night < 400; ++night) {
    std::vector<std::string> warnings;
    const Side earlier = before.Night(random);
    if (found(CompareRates(earlier, after.Night(random), kAlpha, warnings))) ++alarms;
  }
  testing::Test::RecordProperty("alarms", alarms);
  return alarms;
}

bool AnyRose(const Rates& rates) { return rates.CountRegressions() > 0; }

TEST(Rates, NoiseRaisesNoMoreAlarmsThanAlphaAllows) {
  EXPECT_LE(Alarms({}, {}, AnyRose), 400 * kAlpha);
}

TEST(Rates, NorDoesAHarderMixOfTasks) {
  EXPECT_LE(Alarms({.samples = {12, 4}}, {.samples = {4, 12}}, AnyRose), 400 * kAlpha);
}

TEST(Rates, ABetterGeneratorRaisesFewerStill) {
  EXPECT_LE(Alarms({.worse = 0.15}, {}, AnyRose), 2);
}

TEST(Rates, AWorseGeneratorIsFoundEvenOnAnEasierMix) {
  EXPECT_GE(Alarms({.samples = {6, 12}}, {.samples = {12, 6}, .worse = 0.15},
                   [](const Rates& rates) { return rates.overall.regressed; }),
            360);
}

TEST(Rates, OneBrokenTaskIsNamed) {
  EXPECT_GE(Alarms({}, {.broken_task = 0},
                   [](const Rates& rates) {
                     return rates.tasks[0].regressed && rates.tasks[0].name == "0";
                   }),
            320);
}

TEST(Rates, ANewKindOfFaultIsNamedThoughNoMoreKernelsFail) {
  EXPECT_GE(Alarms({}, {.out_of_bounds = 0.15},
                   [](const Rates& rates) {
                     return rates.checks[0].regressed && rates.checks[0].name == "MEM-01";
                   }),
            360);
}

}  // namespace
}  // namespace assay
