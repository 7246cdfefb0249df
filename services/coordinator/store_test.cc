#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "coordinator/batches.h"
#include "coordinator/queue.h"
#include "gpu_worker/sandbox/scratch.h"

namespace assay::coordinator {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

v1::Verdict Evidence(v1::Outcome outcome) {
  v1::Verdict verdict;
  verdict.add_checks()->set_probes_counted(1);
  if (outcome != v1::OUTCOME_PASS) verdict.mutable_halt()->set_outcome(outcome);
  return verdict;
}

v1::SubmitBatchRequest::Chunk ChunkOf(const std::vector<std::string>& ids) {
  v1::SubmitBatchRequest::Chunk chunk;
  for (const std::string& id : ids) {
    v1::Pair& pair = *chunk.add_pairs();
    pair.set_id(id);
    pair.set_reference("task");
    pair.set_candidate("kernel " + id);
  }
  return chunk;
}

class StoreTest : public testing::Test, public QueueListener {
 protected:
  StoreTest() { Restart(); }

  void OnVerdict(const v1::Verdict& /*verdict*/) override {}
  void OnRequeued() override {}
  void OnLeaseLapsed() override {}

  void Restart(Queue::Options options = {}) {
    queue_.reset();
    database_.reset();
    database_.emplace(path_);
    queue_.emplace(
        *database_, [this] { return now_; }, *this, options);
  }

  std::string Submit(const std::vector<std::string>& ids, const std::string& key = "",
                     const v1::Settings& settings = {}) {
    v1::SubmitBatchRequest::Header header;
    header.set_key(key);
    *header.mutable_settings() = settings;
    Submission submission(*database_, header, now_);
    submission.Add(ChunkOf(ids));
    return submission.Finish().batch_id();
  }

  std::string Lease() { return queue_->Lease("worker").value().lease(); }

  void Wait(double seconds) {
    now_ += seconds;
    queue_->ExpireLeases();
  }

  std::vector<v1::Verdict> Verdicts(const std::string& batch) {
    std::vector<v1::Verdict> verdicts;
    for (int64_t cursor = 0;;) {
      const ResultPage page = ReadResults(*database_, batch, cursor).value();
      if (page.results.empty()) return verdicts;
      for (const auto& result : page.results) verdicts.push_back(result.verdict());
      cursor = page.results.back().cursor();
    }
  }

  sandbox::Scratch folder_;
  std::filesystem::path path_ = folder_.path() / "assay.db";
  double now_ = 0;
  std::optional<Database> database_;
  std::optional<Queue> queue_;
};

TEST_F(StoreTest, HandsOutTextAsItWasSubmittedWithTheDefaultsFilledIn) {
  const std::string id = std::string("'); DROP TABLE jobs; --\0é", 26);
  const std::string batch = Submit({id});
  const v1::Job job = queue_->Lease("worker").value();
  EXPECT_EQ(job.batch_id(), batch);
  EXPECT_EQ(job.pair().id(), id);
  EXPECT_EQ(job.pair().candidate(), "kernel " + id);
  EXPECT_TRUE(job.settings().has_seed());
  EXPECT_EQ(job.settings().timeout_seconds(), 300);
}

TEST_F(StoreTest, QueuesNothingOfAnUnfinishedOrRefusedSubmission) {
  {
    Submission cut_off(*database_, {}, now_);
    cut_off.Add(ChunkOf({"a"}));
    EXPECT_FALSE(queue_->Lease("worker"));
  }
  EXPECT_THAT(
      [&] {
        Submit({"a", "b", "a"});
      },
      ThrowsMessage<InputError>(HasSubstr("pairs 1 and 3")));
  EXPECT_THROW(Submit({}), InputError);
  EXPECT_FALSE(database_->Query("SELECT 1 FROM batches UNION SELECT 1 FROM jobs").executeStep());
}

TEST_F(StoreTest, AResentSubmissionIsNotASecondBatch) {
  const std::string batch = Submit({"a"}, "key");
  EXPECT_EQ(Submit({"a"}, "key"), batch);
  EXPECT_THROW(Submit({"b"}, "key"), KeyTaken);
  EXPECT_EQ(queue_->Measure().queued, 1);
  EXPECT_NE(Submit({"a"}), Submit({"a"}));
}

TEST_F(StoreTest, ASilentWorkerLosesItsJobAndItsLateReportIsRefused) {
  const std::string batch = Submit({"a"});
  const std::string first = Lease();
  Wait(59);
  EXPECT_TRUE(queue_->Renew(first));
  Wait(59);
  EXPECT_FALSE(queue_->Lease("other"));
  Wait(1);
  const std::string second = Lease();
  EXPECT_FALSE(queue_->Renew(first));
  EXPECT_FALSE(queue_->Report(first, Evidence(v1::OUTCOME_FAIL)));
  EXPECT_TRUE(queue_->Report(second, Evidence(v1::OUTCOME_PASS)));
  EXPECT_TRUE(queue_->Report(second, Evidence(v1::OUTCOME_FAIL)));
  ASSERT_EQ(Verdicts(batch).size(), 1);
  EXPECT_EQ(Verdicts(batch)[0].outcome(), v1::OUTCOME_PASS);
  EXPECT_EQ(Verdicts(batch)[0].attempts(), 2);
}

TEST_F(StoreTest, OurOwnFaultIsRetriedAndThenIsAnErrorNeverAFailure) {
  const std::string batch = Submit({"a"});
  queue_->Report(Lease(), Evidence(v1::OUTCOME_ERROR));
  queue_->Report(Lease(), Evidence(v1::OUTCOME_ERROR));
  Lease();
  EXPECT_TRUE(Verdicts(batch).empty());
  Wait(60);
  EXPECT_EQ(Verdicts(batch).at(0).outcome(), v1::OUTCOME_ERROR);
  EXPECT_FALSE(queue_->Lease("worker"));
}

TEST_F(StoreTest, ARestartGivesLeasesAFullTerm) {
  Submit({"a"});
  const std::string lease = Lease();
  now_ += 1000;
  Restart();
  Wait(59);
  EXPECT_TRUE(queue_->Report(lease, Evidence(v1::OUTCOME_PASS)));
}

TEST_F(StoreTest, APrivateQueueLeavesEarlierJobsAlone) {
  Submit({"earlier"});
  Restart({.resume_earlier_jobs = false});
  Submit({"ours"});
  EXPECT_EQ(queue_->Lease("worker").value().pair().id(), "ours");
  EXPECT_FALSE(queue_->Lease("worker"));
}

TEST_F(StoreTest, EachKernelEndsWithOneVerdictWhateverWorkersDo) {
  std::vector<std::string> ids(100);
  std::generate(ids.begin(), ids.end(), [next = 0]() mutable { return std::to_string(next++); });
  const std::string batch = Submit(ids);
  std::mt19937 random(11);
  std::vector<std::string> leases{"never issued"};
  while (queue_->Measure().queued + queue_->Measure().leased > 0) {
    const std::string lease =
        leases.at(leases.size() - 1 - random() % std::min<size_t>(leases.size(), 6));
    const auto step = random() % 100;
    if (step < 35) {
      if (const auto job = queue_->Lease("worker")) leases.push_back(job->lease());
    } else if (step < 80) {
      queue_->Report(lease, Evidence(step < 70 ? v1::OUTCOME_PASS : v1::OUTCOME_ERROR));
    } else if (step < 98) {
      queue_->Renew(lease);
      Wait(25);
    } else {
      Restart();
    }
  }
  std::vector<std::string> judged;
  for (const v1::Verdict& verdict : Verdicts(batch)) {
    judged.push_back(verdict.id());
    EXPECT_TRUE(verdict.outcome() == v1::OUTCOME_PASS ||
                (verdict.outcome() == v1::OUTCOME_ERROR && verdict.attempts() == 3));
  }
  EXPECT_THAT(judged, testing::UnorderedElementsAreArray(ids));
  EXPECT_EQ(ReadResults(*database_, batch, 0).value().finished, 100);
}

TEST_F(StoreTest, RefusesAFileThatIsInUseOrNotItsOwn) {
  const auto refusal = [](const char* text) { return ThrowsMessage<InputError>(HasSubstr(text)); };
  EXPECT_THAT([&] { Database{path_}; }, refusal("in use by another coordinator"));

  const std::filesystem::path other = folder_.path() / "other";
  SQLite::Database(other.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE)
      .exec("CREATE TABLE mine (x)");
  EXPECT_THAT([&] { Database{other}; }, refusal("another program's"));
  std::ofstream(other) << "Notes that must not be overwritten, long enough to be read as a header.";
  EXPECT_THAT([&] { Database{other}; }, refusal("not a database"));

  database_->Execute("PRAGMA user_version = 999");
  EXPECT_THAT([&] { Restart(); }, refusal("schema version 999"));
}

TEST_F(StoreTest, AReplayReachesTheWorkerAndIsNotAmongTheNewestBatches) {
  v1::Settings settings;
  settings.set_seed(0);
  settings.set_timeout_seconds(7);
  settings.mutable_replay()->set_check("CMP-03");
  settings.mutable_replay()->set_probe(std::string(256, 'p'));
  Submit({"a"}, "", settings);
  EXPECT_EQ(queue_->Lease("worker").value().settings().DebugString(), settings.DebugString());

  const std::string older = Submit({"a"});
  const std::string newer = Submit({"a"});
  settings.mutable_replay()->Clear();
  Submit({"a"}, "", settings);
  EXPECT_THAT(NewestBatches(*database_, 5), testing::ElementsAre(newer, older));
  EXPECT_THAT(NewestBatches(*database_, 1), testing::ElementsAre(newer));
}

TEST_F(StoreTest, RefusesAReplayThatIsOutOfBounds) {
  const auto refusal = [&](const std::string& check, const std::string& probe, const char* cause) {
    v1::Settings settings;
    settings.mutable_replay()->set_check(check);
    settings.mutable_replay()->set_probe(probe);
    EXPECT_THAT([&] { Submit({"a"}, "", settings); }, ThrowsMessage<InputError>(HasSubstr(cause)));
  };
  refusal(std::string(257, 'c'), "p", "replay.check");
  refusal("c", std::string(257, 'p'), "replay.probe");
  refusal("c", "", "both a check and a probe");
}

TEST_F(StoreTest, GivesBackAPairBeforeAndAfterItsVerdict) {
  const std::string batch = Submit({"a", "b"});
  const std::string other = Submit({"a"});
  queue_->Report(Lease(), Evidence(v1::OUTCOME_FAIL));
  const v1::GetKernelResponse judged = ReadKernel(*database_, batch, "a").value();
  EXPECT_EQ(judged.pair().reference(), "task");
  EXPECT_EQ(judged.pair().candidate(), "kernel a");
  EXPECT_EQ(judged.settings().timeout_seconds(), 300);
  EXPECT_EQ(judged.verdict().seed(), judged.settings().seed());
  EXPECT_EQ(judged.verdict().outcome(), v1::OUTCOME_FAIL);
  EXPECT_FALSE(ReadKernel(*database_, batch, "b").value().has_verdict());
  EXPECT_FALSE(ReadKernel(*database_, other, "a").value().has_verdict());
  EXPECT_FALSE(ReadKernel(*database_, other, "b"));
  EXPECT_FALSE(ReadKernel(*database_, "absent", "a"));
}

TEST_F(StoreTest, AReaderFollowsARunningCoordinatorAndCannotWrite) {
  const std::string batch = Submit({"a"});
  Database reader(path_, Database::ReadOnly());
  EXPECT_EQ(ReadResults(reader, batch, 0).value().finished, 0);
  queue_->Report(Lease(), Evidence(v1::OUTCOME_PASS));
  EXPECT_EQ(ReadResults(reader, batch, 0).value().finished, 1);
  EXPECT_THROW(reader.Execute("DELETE FROM batches"), SQLite::Exception);
}

TEST_F(StoreTest, AReaderRefusesAFileThatItCannotUnderstand) {
  const auto refusal = [](const std::filesystem::path& path, const char* cause) {
    EXPECT_THAT([&] { Database(path, Database::ReadOnly()); },
                ThrowsMessage<InputError>(HasSubstr(cause)));
  };
  const std::filesystem::path other = folder_.path() / "other";
  refusal(other, "No such file");
  EXPECT_FALSE(exists(other));
  refusal(folder_.path(), "not a file");
  std::ofstream(other).flush();
  refusal(other, "is empty");
  SQLite::Database(other.string(), SQLite::OPEN_READWRITE).exec("CREATE TABLE mine (x)");
  refusal(other, "another program's");
  database_->Execute("PRAGMA user_version = 999");
  refusal(path_, "schema version 999");
}

}  // namespace
}  // namespace assay::coordinator
