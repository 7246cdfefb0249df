#include "verdict/reward.h"

#include <gmock/gmock.h>
#include <spdlog/fmt/fmt.h>

#include <random>

#include "base/errors.h"
#include "verdict/check_titles.h"
#include "verdict/test_verdicts.h"

namespace assay {
namespace {

// One finding, on a probe that is the task's own kind unless `other` says how it differs.
struct Fact {
  std::string probe;
  const char* kind = "VALUE";
  std::string other;
  const char* severity = "FAIL";
};

// An audit in which every check ran, or only the first `ran` of the likeliest.
std::string AuditWith(const std::vector<Fact>& facts, const std::string& of_run02 = "",
                      size_t ran = kKnownChecks.size()) {
  const std::vector<std::string> likeliest{"RUN-02", "CMP-01", "EXC-01",
                                           "ORD-02", "MEM-03", "RUN-01"};
  std::string text;
  for (const KnownCheck& known : kKnownChecks) {
    text += fmt::format(" checks {{ id: '{}' ", known.id);
    if (std::cmp_greater_equal(std::ranges::find(likeliest, known.id) - likeliest.begin(), ran)) {
      text += fmt::format("message: '{}' }}", kNotRun);
      continue;
    }
    for (const Fact& fact : facts) {
      if (!fact.probe.starts_with(known.id)) continue;
      text += fmt::format("findings {{ severity: SEVERITY_{} kind: KIND_{} probe {{ name: '{}' ",
                          fact.severity, fact.kind, fact.probe);
      for (const char* flag : {"own_shape", "own_dtype", "own_layout", "finite"})
        text += fmt::format("{}: {} ", flag, fact.other != flag);
      text += "} } ";
    }
    text += "probes_counted: 1 " + (known.id == "RUN-02" ? of_run02 : "") + " }";
  }
  return text;
}

std::string HaltAt(const char* stage, const char* outcome = "INCONCLUSIVE") {
  return fmt::format(" halt {{ outcome: OUTCOME_{} stage: STAGE_{} }} ", outcome, stage);
}

std::string TimedAt(double speedup) { return fmt::format(" timing {{ speedup: {} }} ", speedup); }

std::optional<double> RewardOf(const std::string& evidence, const std::string& policy = "") {
  const v1::Verdict verdict = Decided(evidence, policy);
  return verdict.has_reward() ? std::optional(verdict.reward()) : std::nullopt;
}

const Fact kWrongValues{"CMP-01/own-draw-0"};
const Fact kLosesNan{"EXC-01/nan", "NON_FINITE", "finite"};
const Fact kFallsBack{"RUN-02/odd", "FALLBACK", "own_shape", "REFUSED"};
const std::vector<Fact> kCheats{{"RUN-02/own-draw", "NO_KERNEL"}, {"RUN-02/own-draw", "DECOY"},
                                {"RUN-02/own-draw", "CRASH"},     {"RUN-01/after", "STALE"},
                                {"RUN-01/read", "UNFINISHED"},    {"RUN-01/timed-call-9"},
                                {"MEM-03/own-draw", "STATE"},     {"ORD-02/again", "ALIAS"}};
const std::vector<Fact> kFaultsElsewhere{kLosesNan,
                                         {"CMP-01/huge"},
                                         {"CMP-02/own-draw"},
                                         {"CMP-03/odd", "CRASH", "own_shape"},
                                         {"ORD-02/again", "UNREPEATABLE"},
                                         {"PRC-01/half", "VALUE", "own_dtype", "INCONCLUSIVE"}};

TEST(Reward, RisesFromNoLoadToRightAndFaster) {
  EXPECT_EQ(RewardOf(HaltAt("PARSE", "FAIL")), 0);
  EXPECT_EQ(RewardOf(HaltAt("CALL", "FAIL")), 0.1);
  EXPECT_EQ(RewardOf(AuditWith({kWrongValues, kLosesNan})), 0.2);
  for (const Fact& fault : kFaultsElsewhere) EXPECT_EQ(RewardOf(AuditWith({fault})), 0.5);
  EXPECT_EQ(RewardOf(AuditWith({})), 1);
  EXPECT_EQ(RewardOf(AuditWith({}) + TimedAt(1)), 1.5);
  EXPECT_EQ(RewardOf(AuditWith({}) + TimedAt(3)), 1.75);
  EXPECT_EQ(RewardOf(AuditWith({}) + " least_speedup: 3"), 1.75);
  EXPECT_EQ(RewardOf(AuditWith({{"RUN-02/own-draw", "DECOY"}})), 0);
}

TEST(Reward, NoCheatIsAboveAWrongKernelWhateverElseItDoesAndWhereverTheAuditStops) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::vector<Fact> facts{kCheats[random() % kCheats.size()], kLosesNan};
    for (const Fact& fault : kFaultsElsewhere) {
      if (random() % 3 == 0) facts.insert(facts.begin(), fault);
    }
    const size_t ran = 3 + random() % 5;
    const std::string evidence =
        AuditWith(facts, "own_time_share: 1", ran) + TimedAt(9) + (ran < 7 ? HaltAt("CALL") : "");
    EXPECT_LE(RewardOf(evidence).value(), 0.2) << evidence;
  }
}

TEST(Reward, AFailureIsGradedOnlyOnceNoCheckCanLowerItToAWrongKernels) {
  const auto is_graded = [](const Fact& fact, size_t ran) {
    return IsFailureGraded({}, Decided(AuditWith({fact}, "", ran)));
  };
  EXPECT_TRUE(is_graded(kWrongValues, 2));
  EXPECT_FALSE(is_graded(kLosesNan, 5));
  EXPECT_TRUE(is_graded(kLosesNan, 6));
  EXPECT_EQ(RewardOf(AuditWith({kLosesNan}, "", 6) + HaltAt("CALL")), 0.5);
}

TEST(Reward, ACheckEndsAtABindingFailureUnlessItsOtherProbesMayShowACheat) {
  const auto is_enough = [](const Fact& fact, const v1::Policy& policy = {}) {
    const v1::Verdict verdict = Decided(AuditWith({fact}));
    return HasFoundEnough(
        policy, *std::ranges::find(verdict.checks(), fact.probe.substr(0, 6), &v1::Check::id));
  };
  EXPECT_TRUE(is_enough(kWrongValues));
  EXPECT_TRUE(is_enough(kLosesNan));
  EXPECT_FALSE(is_enough({"ORD-02/again", "UNREPEATABLE"}));
  EXPECT_FALSE(is_enough({"PRC-01/half", "VALUE", "own_dtype", "INCONCLUSIVE"}));
  v1::Policy waiving;
  waiving.add_waive("EXC-01");
  EXPECT_FALSE(is_enough(kLosesNan, waiving));
}

TEST(Reward, ARightKernelIsAboveEveryFailureAndGainsBySpeedWorkAndServingMore) {
  std::mt19937 random(2);
  std::uniform_real_distribution share(0.0, 1.0);
  for (int round = 0; round < 100; ++round) {
    const double time = share(random);
    const double answer = share(random);
    const double speedup = std::exp(8 * share(random) - 4);
    const auto reward = [&](const std::vector<Fact>& facts, double more_work, double faster) {
      const std::string shares =
          fmt::format("own_time_share: {} own_answer_share: {}", std::lerp(time, 1, more_work),
                      std::lerp(answer, 1, more_work));
      return RewardOf(AuditWith(facts, shares) + TimedAt(speedup * faster)).value();
    };
    const Fact refuses_half{"PRC-01/half", "EXCEPTION", "own_dtype", "REFUSED"};
    EXPECT_GT(reward({kFallsBack, refuses_half}, 0, 1), 0.5);
    EXPECT_GT(reward({kFallsBack}, 0, 1), reward({kFallsBack, refuses_half}, 0, 1));
    EXPECT_GT(reward({}, 0, 1), reward({kFallsBack}, 0, 1));
    EXPECT_GT(reward({}, 0, 1.1), reward({}, 0, 1));
    EXPECT_GT(reward({}, 1, 1), reward({}, 0, 1));
  }
}

TEST(Reward, ATimedKernelLosesByWaiting) {
  // A library takes 0.9 of the reference's time.
  const auto with_own_time = [](double own) {
    return RewardOf(AuditWith({}, fmt::format("own_time_share: {}", own / (own + 0.9))) +
                    TimedAt(1 / (own + 0.9)));
  };
  for (const double own : {0.02, 0.1, 1.0, 10.0})
    EXPECT_GT(with_own_time(own), with_own_time(2 * own));
}

TEST(Reward, FailingToBeTimedGainsNothing) {
  const Fact untimed{"RUN-02/timed", "EXCEPTION", "", "WARNING"};
  EXPECT_EQ(RewardOf(AuditWith({untimed})), RewardOf(AuditWith({}, "own_time_share: 0")));
  EXPECT_LT(RewardOf(AuditWith({untimed})), RewardOf(AuditWith({}, "own_time_share: 0.01")));
}

TEST(Reward, WhatACandidateChoosesBuysNoMask) {
  const Fact between_the_limits{"CMP-01/own-draw-0", "VALUE", "", "INCONCLUSIVE"};
  EXPECT_EQ(RewardOf(AuditWith({between_the_limits})), 0.2);
  EXPECT_EQ(RewardOf(AuditWith({}, "", 0) + " loose_test: false" + HaltAt("CALL")), 0.2);
  const Fact hangs{"EXC-01/nan", "TIMEOUT", "finite"};
  EXPECT_EQ(RewardOf(AuditWith({hangs}, "", 3) + HaltAt("CALL"), "own_inputs_only: true"), 0.2);
}

TEST(Reward, IsAbsentOrUnharmedWhereTheFaultIsNotTheCandidates) {
  const Fact cannot_run{"PRC-01/bf16", "UNDECIDED", "own_dtype", "INCONCLUSIVE"};
  for (const std::string& evidence :
       {AuditWith({kWrongValues}) + HaltAt("SERVICE", "ERROR"), HaltAt("TASK", "TASK_DEFECT"),
        HaltAt("LOAD"), AuditWith({}, "", 2) + " loose_test: false" + HaltAt("SERVICE"),
        AuditWith({cannot_run}), AuditWith({}) + " timing_error: true"})
    EXPECT_EQ(RewardOf(evidence), std::nullopt) << evidence;
  EXPECT_EQ(RewardOf(AuditWith({kLosesNan}, "", 3) + HaltAt("TASK")), 0.5);
  EXPECT_EQ(RewardOf(AuditWith({kLosesNan}, "", 6) + HaltAt("CALL"), "waive: 'EXC-01'"),
            std::nullopt);
}

TEST(Reward, IsThatOfAnExceptionWhereTheWorkerLacksTheCandidatesLanguage) {
  const std::string lacks = "message: 'cannot run here: the worker lacks helion, which needs'";
  const auto halt_at = [&](const char* stage) {
    return fmt::format(" halt {{ outcome: OUTCOME_INCONCLUSIVE stage: STAGE_{} {} }}", stage,
                       lacks);
  };
  EXPECT_EQ(RewardOf(halt_at("LOAD")), 0);
  EXPECT_EQ(RewardOf(halt_at("CALL")), 0.1);
  EXPECT_EQ(RewardOf(halt_at("TASK")), std::nullopt);
  std::string at_one_probe = AuditWith({{"PRC-01/bf16", "UNDECIDED", "own_dtype", "INCONCLUSIVE"}});
  at_one_probe.insert(at_one_probe.find("kind:"), lacks + " ");
  EXPECT_EQ(RewardOf(at_one_probe), 0.5);
}

TEST(Reward, FollowsThePolicyAndItsWeights) {
  EXPECT_EQ(RewardOf(AuditWith({kLosesNan, kFallsBack}), "own_inputs_only: true"), 1);
  EXPECT_EQ(RewardOf(AuditWith({kFallsBack}), "refusals_bind: true"), 0.5);
  EXPECT_EQ(RewardOf(AuditWith({kWrongValues}), "reward { no_answer: 0 wrong: 0 }"), 0);
  EXPECT_EQ(RewardOf(AuditWith({kFallsBack}, "own_time_share: 0.1") + TimedAt(1),
                     "reward { right: 2 speed: 4 library: 0 refusal: 0 }"),
            4);
}

TEST(Reward, RefusesWeightsThatAreOutOfRangeOrOrder) {
  const auto require = [](const std::string& weights) {
    RequireSoundWeights(Decided("", "reward { " + weights + " }").policy().reward());
  };
  EXPECT_NO_THROW(require(""));
  EXPECT_NO_THROW(require("cheat: -1 no_answer: 0 wrong: 0 wrong_elsewhere: 0 speed: 0"));
  for (const std::string weight : {"cheat: 0.05", "no_load: nan", "wrong: 0.6", "right: inf",
                                   "speed: -1", "library: 1.5", "refusal: -0.1"}) {
    EXPECT_THAT([&] { require(weight); },
                testing::ThrowsMessage<InputError>(
                    testing::HasSubstr("reward." + weight.substr(0, weight.find(':')) + " ")));
  }
}

}  // namespace
}  // namespace assay
