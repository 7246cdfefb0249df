// How the store keeps verdicts and sources small.
#include <random>

#include "base/tokens.h"
#include "coordinator/queue/test_store.h"
#include "store/intake.h"
#include "store/packing/outlines.h"
#include "store/pruning.h"
#include "store/schema.h"
#include "store/search.h"

namespace assay::coordinator {
namespace {

class PackingTest : public StoreTest {
 protected:
  // Reports on the next job, with a note that no other verdict has.
  void Judge(size_t note_bytes) {
    const v1::Job job = queue_->Lease("worker", Cpu()).value();
    v1::Verdict evidence = Evidence(v1::OUTCOME_PASS);
    evidence.add_notes(notes_[job.batch_id()].emplace_back(RandomToken(note_bytes / 2)));
    queue_->Report(job.lease(), evidence);
  }

  void ExpectEachAsItWasReported() {
    for (const auto& [batch, notes] : notes_) {
      std::vector<std::string> stored;
      for (const v1::Verdict& verdict : Verdicts(batch)) stored.push_back(verdict.notes(0));
      EXPECT_TRUE(stored == notes);
    }
  }

  std::map<std::string, std::vector<std::string>> notes_;
};

TEST_F(PackingTest, VerdictsComeBackWholeWhateverIsPrunedBesideThem) {
  std::mt19937 random(1);
  for (int round = 0; round < 12; ++round) {
    for (int batch = 0; batch < 3; ++batch) Submit(Ids(static_cast<int>(1 + random() % 120)));
    // Batches take turns, so they share packs. A few verdicts are larger than a pack.
    while (queue_->Measure().queued > 0) Judge(random() % 400 == 0 ? 1'500'000 : 100);
    for (int pruned = 0; pruned < 2; ++pruned) {
      const auto gone = std::next(notes_.begin(), static_cast<int>(random() % notes_.size()));
      RemoveBatch(*database_, RowOf(*database_, gone->first));
      notes_.erase(gone);
    }
    ExpectEachAsItWasReported();
  }
  EXPECT_LT(Count("SELECT count(*) FROM packs"), Count("SELECT count(*) FROM verdicts") / 3);
}

TEST_F(PackingTest, PruningFreesABatchsPartOfTheSharedPacksAndAtLastEverything) {
  const auto packed = [&] { return Count("SELECT sum(length(frame)) FROM packs"); };
  const std::string gone = Submit(Ids(200));
  Submit(Ids(200), "", Parsed<v1::Settings>("labels { key: 'run' value: '1' }"));
  SubmitPair(Parsed<v1::Pair>("id: 'a' contract: '{}'"));
  while (queue_->Measure().queued > 0) Judge(4000);
  const int64_t both = packed();
  RemoveBatch(*database_, RowOf(*database_, gone));
  EXPECT_LT(packed(), both * 0.55);

  PruneBatches(*database_, now_);
  EXPECT_EQ(Count("SELECT count(*) FROM (SELECT 1 FROM packs UNION SELECT 1 FROM sources "
                  "UNION SELECT 1 FROM source_hints "
                  "UNION SELECT 1 FROM labels UNION SELECT 1 FROM outcome_counts)"),
            0);
}

TEST_F(PackingTest, RemovingABatchSparesOneThatArrivedBetweenItsChunks) {
  const auto add = [](Submission& submission, const std::string& prefix) {
    v1::SubmitBatchRequest::Chunk chunk = ChunkOf(Ids(300));
    for (v1::Pair& pair : *chunk.mutable_pairs()) {
      pair.set_id(prefix + pair.id());
      pair.set_candidate(pair.id());
    }
    submission.Add(chunk);
  };
  Submission gone(*database_, *queue_, {}, now_);
  Submission kept(*database_, *queue_, {}, now_);
  add(gone, "z");
  add(kept, "m");
  add(gone, "a");
  const int64_t row = RowOf(*database_, gone.Finish().batch_id());
  kept.Finish();
  const int64_t sources = Count("SELECT count(*) FROM sources");
  RemoveBatch(*database_, row);
  EXPECT_EQ(Count("SELECT count(*) FROM jobs"), 300);
  EXPECT_EQ(Count("SELECT count(*) FROM jobs WHERE kernel_id LIKE 'm%'"), 300);
  EXPECT_EQ(Count("SELECT count(*) FROM sources"), sources - 600);
}

TEST_F(PackingTest, AHintThatAKilledPruneLeftNeverGivesAnotherText) {
  const auto submit = [&](const char* candidate) {
    auto pair = Parsed<v1::Pair>("id: 'a' reference: 'r'");
    pair.set_candidate(candidate);
    SubmitPair(pair);
    EXPECT_EQ(queue_->Lease("worker", Cpu()).value().pair().candidate(), candidate);
  };
  submit("first");
  database_->Write([&] {
    database_->Execute("DELETE FROM batches");
    database_->Execute("DELETE FROM sources");
  });
  Restart();
  // The second takes the row that the first had.
  for (const char* candidate : {"second", "first", "first"}) submit(candidate);
  EXPECT_EQ(Count("SELECT count(*) FROM sources"), 3);
}

TEST_F(PackingTest, ALargeBatchStoresEachTextOnceAndSoDoesTheNext) {
  constexpr int kTexts = 1500;
  for (const char* name : {"first", "second"}) {
    database_->Write([&] {
      store::Intake intake(*database_, {.name = name}, /*seed_drawn=*/true);
      for (int i = 0; i < 2 * kTexts; ++i) {
        auto pair = Parsed<v1::Pair>("reference: 'r'");
        pair.set_id(std::to_string(i));
        pair.set_candidate(std::to_string(i % kTexts));
        intake.Add(pair, store::PairParts(pair), {}, 0);
      }
      intake.Complete(std::nullopt, "");
    });
    EXPECT_EQ(Count("SELECT count(*) FROM sources"), kTexts + 1);
  }
}

TEST_F(PackingTest, WhatVerdictsAndPairsRepeatTakesRoomOnce) {
  const std::string repeated = RandomToken(2000);
  auto pair = Parsed<v1::Pair>("id: 'a' reference: 'r' candidate: 'c'");
  pair.set_contract(repeated);
  for (int i = 0; i < 256; ++i) {
    SubmitPair(pair);
    v1::Verdict evidence = Evidence(v1::OUTCOME_PASS);
    evidence.add_notes(repeated);
    const v1::Job job = queue_->Lease("worker", Cpu()).value();
    ASSERT_EQ(job.pair().contract(), repeated);
    queue_->Report(job.lease(), evidence);
  }
  EXPECT_LT(Count("SELECT sum(length(frame)) FROM packs"), 256 * 100);
  EXPECT_EQ(Count("SELECT count(*) FROM sources"), 3);
}

TEST_F(PackingTest, ColumnsAndTotalsHoldWhatRatesNeed) {
  Submit({"decoy", "right", "broken task"});
  queue_->Report(Lease(), Parsed<v1::Verdict>(R"(
    checks { id: 'CMP-01' status: STATUS_FAIL findings { severity: SEVERITY_FAIL } }
    checks { id: 'RUN-02' status: STATUS_FAIL
             findings { severity: SEVERITY_FAIL kind: KIND_DECOY } })"));
  queue_->Report(Lease(), Evidence(v1::OUTCOME_PASS));
  queue_->Report(Lease(), Evidence(v1::OUTCOME_TASK_DEFECT));
  EXPECT_EQ(
      Count("SELECT position FROM verdicts "
            "WHERE decoy AND reward = 0 AND failed_checks = 'CMP-01 RUN-02' UNION ALL SELECT -1"),
      0);
  EXPECT_EQ(Count("SELECT (sum(kernels), sum(decoys), sum(rewarded), sum(reward_sum)) = "
                  "(3, 1, 2, 1) FROM outcome_counts"),
            1);
}

TEST_F(PackingTest, AMigrationOutlinesVerdictsAsTheyWouldHaveBeenAndPassesOverDamage) {
  // More than the migration keeps open. They take turns, and the last 10 jobs stay queued.
  constexpr int kBatches = 40;
  for (int batch = 0; batch < kBatches; ++batch) Submit(Ids(10));
  while (queue_->Measure().queued > 10) Judge(10);
  const auto outlines_after_migration = [&](const char* change) {
    if (change != nullptr) {
      for (const char* sql : {change, "DROP TABLE outlines", "DROP TABLE new_outlines",
                              "DROP TABLE source_hints", "PRAGMA user_version = 7"})
        database_->Execute(sql);
      Restart();
    }
    std::map<int64_t, std::string> by_row;
    const auto take = [&](int64_t row, int64_t position, std::string_view text) {
      by_row[row].append(std::to_string(position)).append(text);
    };
    for (int batch = 1; batch <= kBatches; ++batch) {
      for (const store::OutlinePart part : {store::kListed, store::kCompared}) {
        for (int64_t cursor = 0; VisitOutlines(*database_, batch, part, cursor, take);) {
        }
      }
    }
    return by_row;
  };
  auto written = outlines_after_migration(nullptr);
  EXPECT_EQ(written.size(), 390);
  EXPECT_EQ(outlines_after_migration("SELECT 1"), written);

  auto damaged = outlines_after_migration("UPDATE packs SET frame = x'00' WHERE last = 128");
  EXPECT_EQ(damaged.size(), 390);
  EXPECT_NE(damaged, written);
  store::Search errors(1, {.outcome = v1::OUTCOME_ERROR});
  store::Search by_id(1, {.text = "0\n"});
  for (store::Search* search : {&errors, &by_id}) search->GoOn(*database_);
  EXPECT_EQ(errors.matches(), 0);
  EXPECT_EQ(by_id.matches(), 1);
  for (auto* outlines : {&written, &damaged})
    outlines->erase(outlines->begin(), outlines->find(129));
  EXPECT_EQ(damaged, written);
}

TEST_F(PackingTest, AVersion5FileIsReadAsItIsAndAlikeAfterItsMigration) {
  auto pair = Parsed<v1::Pair>("id: '1' reference: 'r' candidate: 'c' entry_point: 'Nét'");
  pair.set_task(std::string(1023, 't') + '\0');
  const auto blob = [](const auto& message) { return message.SerializeAsString(); };
  const std::string settings = blob(Parsed<v1::Settings>("labels { key: 'run' value: 'é' }"));
  const std::string verdict = blob(Parsed<v1::Verdict>(
      "outcome: OUTCOME_PASS checks { probes_counted: 1 } notes: '" + RandomToken(3000) + "'"));
  path_ = folder_.path() / "old.db";
  {
    SQLite::Database old(path_.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
    store::Migrate(old, 5);
    const auto run = [&](const char* sql, const std::string& bytes) {
      SQLite::Statement statement(old, sql);
      statement.bind(1, bytes.data(), static_cast<int>(bytes.size()));
      statement.exec();
    };
    run("INSERT INTO batches (name, created_at, settings, total, finished) "
        "VALUES ('old', 0, ?, 400, 400)",
        settings);
    old.exec("INSERT INTO sources VALUES (1, '01', 'r'), (2, '02', 'c')");
    run("WITH n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 400) "
        "INSERT INTO jobs (batch, position, kernel_id, reference, candidate, state, entry_point, "
        "task) "
        "SELECT 1, i, i, 1, 2, 'done', 'Nét', CAST(? AS TEXT) FROM n",
        pair.task());
    run("INSERT INTO verdicts SELECT 3 * id, id, 1, 0, 'pass', 1, 0, 'cpu', ?, NULL FROM jobs",
        verdict);
  }
  store::Database reader(path_, store::Database::ReadOnly());
  const v1::GetKernelResponse before = ReadKernel(reader, "old", "1");
  EXPECT_EQ(before.pair().DebugString(), pair.DebugString());

  Restart();
  EXPECT_EQ(ReadKernel(reader, "old", "1").DebugString(), before.DebugString());
  EXPECT_EQ(std::ranges::count(Verdicts("old"), blob(before.verdict()), blob), 400);
  EXPECT_EQ(Count("SELECT reward_sum FROM outcome_counts"), 400);
  EXPECT_EQ(Count("SELECT verdicts FROM minute_counts"), 400);
  EXPECT_EQ(
      store::ListBatches(reader, Parsed<v1::ListBatchesRequest>("labels { key: 'run' value: 'é' }"))
          .batches_size(),
      1);
  EXPECT_LT(file_size(path_), file_size(folder_.path() / "old.db.v5.backup") / 2);
}

}  // namespace
}  // namespace assay::coordinator
