#include "coordinator/queue/test_store.h"
#include "store/pruning.h"

namespace assay::coordinator {
namespace {

constexpr const char* kPassed = "checks { id: 'CMP-01' probes_counted: 1 } ";

std::string Found(const std::string& severity, const std::string& kind = "VALUE") {
  return "checks { id: 'EXC-01' probes_counted: 1 findings { severity: SEVERITY_" + severity +
         " kind: KIND_" + kind + " } } ";
}

std::string Halted(const std::string& outcome, const std::string& stage) {
  return "halt { outcome: OUTCOME_" + outcome + " stage: STAGE_" + stage + " } ";
}

// In protobuf's text format, but for the device.
struct Case {
  std::string settings;
  std::string pair = "reference: 'r' candidate: 'c'";
  std::string device = "cpu";
  std::string environment = "build: 'one'";
};

class ReuseTest : public StoreTest {
 protected:
  void OnQueued() override { ++rings_; }

  // Submits the pair, and has a worker report the evidence if it is given the job.
  v1::Verdict Audit(const Case& given, const std::string& evidence = kPassed) {
    batch_ =
        SubmitPair(Parsed<v1::Pair>("id: 'a' " + given.pair), Parsed<v1::Settings>(given.settings));
    now_ += 3;
    auto report = Parsed<v1::Verdict>(evidence + "environment {" + given.environment + "}");
    report.set_device(given.device);
    while (const auto job = queue_->Lease("worker", Card(given.device, 0), report.environment()))
      queue_->Report(job->lease(), report);
    return Verdicts(batch_).at(0);
  }

  bool Answers(const Case& first, const Case& second, const std::string& evidence = kPassed) {
    PruneBatches(*database_, now_);
    Audit(first, evidence);
    return !Audit(second).reused_from().empty();
  }

  std::string batch_;
  int rings_ = 0;
};

TEST_F(ReuseTest, KeepsEvidenceAndSeedAndTakesTheRestFromTheNewBatch) {
  const v1::Verdict original =
      Audit({.settings = "labels { key: 'old' value: '1' }"},
            Found("REFUSED") + "seconds: 9 stages { compile: 5 } timing { speedup: 2 }");
  const std::string first = batch_;
  Restart();
  const v1::Verdict reused =
      Audit({.settings = "policy { refusals_bind: true } labels { key: 'new' value: '2' }",
             .pair = "reference: 'r' candidate: 'c' task: 'named'"});
  EXPECT_EQ(original.outcome(), v1::OUTCOME_PASS);
  EXPECT_EQ(reused.outcome(), v1::OUTCOME_FAIL);
  EXPECT_EQ(reused.reused_from(), first);
  EXPECT_EQ(reused.seed(), original.seed());
  EXPECT_EQ(reused.task(), "named");
  EXPECT_THAT(reused.labels(), testing::ElementsAre(testing::Pair("new", "2")));
  EXPECT_EQ(reused.stages().ShortDebugString(), "queue: 3");
  EXPECT_EQ(reused.seconds(), 0);
  EXPECT_EQ(reused.attempts(), 0);
  EXPECT_FALSE(reused.has_timing());
  EXPECT_EQ(Audit({}).reused_from(), first);
  EXPECT_EQ(queue_->Status().batches_size(), 0);
}

TEST_F(ReuseTest, AnythingThatBearsOnTheEvidenceMustMatchBothWays) {
  EXPECT_TRUE(Answers({}, {.settings = "priority: 5"}));
  for (const Case& other :
       std::vector<Case>{{.settings = "timeout_seconds: 10"},
                         {.settings = "fail_fast: true"},
                         {.pair = "reference: 'R' candidate: 'c'"},
                         {.pair = "reference: 'r' candidate: 'C'"},
                         {.pair = "reference: 'r' candidate: 'c' entry_point: 'Net'"},
                         {.pair = "reference: 'r' candidate: 'c' candidate_entry_point: 'Net'"},
                         {.pair = "reference: 'r' candidate: 'c' contract: '{}'"},
                         {.device = "card"},
                         {.environment = "build: 'two'"},
                         {.environment = "build: 'one' packages: 'new'"},
                         {.settings = "precision: 'fp16'"},
                         {.environment = "build: 'one' driver: '2'"}}) {
    SCOPED_TRACE(other.settings + other.pair + other.device + other.environment);
    EXPECT_FALSE(Answers({}, other));
    EXPECT_FALSE(Answers(other, {}));
    EXPECT_TRUE(Answers(other, other));
  }
}

TEST_F(ReuseTest, SomeBatchesNeitherGiveNorTake) {
  for (const Case& apart : std::vector<Case>{{.settings = "seed: 0"},
                                             {.settings = "time: true"},
                                             {.settings = "replay {}"},
                                             {.settings = "contract_only: true"},
                                             {.environment = "torch: '2'"},
                                             {.environment = "build: 'one' packages: 'unread'"}}) {
    SCOPED_TRACE(apart.settings);
    EXPECT_FALSE(Answers({}, apart) || Answers(apart, {}) || Answers(apart, apart));
  }
}

TEST_F(ReuseTest, PackagesAreReadAgainOnlyWhereThatBearsOnReuse) {
  constexpr double kNever = std::numeric_limits<double>::infinity();
  Audit({});
  const auto must_read = [&](const Case& given, double age_when_submitted) {
    SubmitPair(Parsed<v1::Pair>("id: 'a' " + given.pair), Parsed<v1::Settings>(given.settings));
    Queue::PackageReading packages{.at = now_ - age_when_submitted};
    const bool leased = queue_->Lease("worker", Cpu(), {}, "", &packages).has_value();
    EXPECT_NE(leased, packages.too_old);
    EXPECT_EQ(queue_->Lease("worker", Cpu()).has_value(), packages.too_old);
    return packages.too_old;
  };
  const Case unseen{.pair = "reference: 'r' candidate: 'unseen'"};
  EXPECT_TRUE(must_read({}, 1));
  EXPECT_FALSE(must_read({}, 0));
  EXPECT_FALSE(must_read({.settings = "fresh: true"}, 1));
  EXPECT_FALSE(must_read(unseen, 1));
  EXPECT_TRUE(must_read(unseen, kNever));
  EXPECT_FALSE(must_read({.settings = "seed: 1"}, kNever));
}

TEST_F(ReuseTest, AFreshRunTakesThePlaceOfTheStoredVerdict) {
  Audit({}, Found("FAIL"));
  EXPECT_EQ(Audit({.settings = "fresh: true"}).reused_from(), "");
  const std::string fresh = batch_;
  EXPECT_EQ(Audit({}).reused_from(), fresh);
}

TEST_F(ReuseTest, OnlyEvidenceThatRanToAProperEndIsReused) {
  for (const std::string& evidence : {Found("FAIL"), Halted("FAIL", "PARSE"),
                                      Found("FAIL", "EXCEPTION") + Halted("FAIL", "CALL")})
    EXPECT_TRUE(Answers({}, {}, evidence)) << evidence;
  for (const std::string& evidence :
       {Found("INCONCLUSIVE"), Found("FAIL", "CRASH"), Halted("FAIL", "LOAD"),
        Halted("FAIL", "CALL"), Found("FAIL", "TIMEOUT") + Halted("FAIL", "CALL"),
        Found("FAIL") + Found("INCONCLUSIVE", "UNDECIDED"),
        Found("FAIL") + Halted("INCONCLUSIVE", "SERVICE"), Halted("TASK_DEFECT", "TASK"),
        Halted("ERROR", "SERVICE")})
    EXPECT_FALSE(Answers({}, {}, evidence)) << evidence;
}

TEST_F(ReuseTest, WhatTheNewPolicyCannotDecideIsRun) {
  const Case lenient{.settings = "policy { waive: 'EXC-01' }"};
  EXPECT_TRUE(Answers(lenient, lenient, Found("INCONCLUSIVE")));
  EXPECT_FALSE(Answers(lenient, {}, Found("INCONCLUSIVE")));
}

TEST_F(ReuseTest, AnAuditThatFailedFastAnswersOnlyUnderItsOwnPolicy) {
  const std::string evidence = Found("FAIL") + Halted("INCONCLUSIVE", "CALL");
  const Case fast{.settings = "fail_fast: true"};
  EXPECT_TRUE(Answers(fast, {.settings = "fail_fast: true policy {}"}, evidence));
  EXPECT_FALSE(
      Answers(fast, {.settings = "fail_fast: true policy { allow_tf32: true }"}, evidence));
}

TEST_F(ReuseTest, PruningTheOriginalLeavesItsCopiesWholeAndEndsItsReuse) {
  Audit({}, Found("FAIL"));
  const double then = now_;
  Audit({});
  EXPECT_EQ(PruneBatches(*database_, then).batches(), 1);
  EXPECT_EQ(Verdicts(batch_).at(0).checks(0).findings_size(), 1);
  EXPECT_EQ(Audit({}).reused_from(), "");
}

TEST_F(ReuseTest, ManyAreAnsweredInShortWritesAndTheWorkerIsToldToAskAgain) {
  const auto report =
      Parsed<v1::Verdict>(std::string(kPassed) + "device: 'cpu' environment { build: 'one' }");
  const auto lease = [&] { return queue_->Lease("worker", Cpu(), report.environment()); };
  Submit(Ids(120));
  while (const auto job = lease()) queue_->Report(job->lease(), report);
  const std::string batch = Submit(Ids(121));
  rings_ = 0;
  EXPECT_FALSE(lease());
  EXPECT_FALSE(lease());
  EXPECT_EQ(rings_, 2);
  EXPECT_EQ(lease().value().pair().id(), "120");
  EXPECT_EQ(Verdicts(batch).size(), 120);
  EXPECT_EQ(queue_->Measure().queued, 0);
}

}  // namespace
}  // namespace assay::coordinator
