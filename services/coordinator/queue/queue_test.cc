#include <fstream>
#include <list>
#include <thread>

#include "base/tokens.h"
#include "coordinator/queue/test_store.h"
#include "store/pruning.h"

namespace assay::coordinator {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST_F(StoreTest, HandsOutTextAsItWasSubmittedWithTheDefaultsFilledIn) {
  const std::string id = std::string("'); DROP TABLE jobs; --\0é", 26);
  const std::string batch = Submit({id});
  const v1::Job job = queue_->Lease("worker", Cpu()).value();
  EXPECT_EQ(job.batch_id(), batch);
  EXPECT_EQ(job.pair().id(), id);
  EXPECT_EQ(job.pair().candidate(), "kernel " + id);
  EXPECT_TRUE(job.settings().has_seed());
  EXPECT_EQ(job.settings().timeout_seconds(), 0);
}

TEST_F(StoreTest, AReportTakesTheNextJobUnlessItIsDropped) {
  const std::string batch = Submit({"a", "b"});
  const auto request = Parsed<v1::LeaseRequest>("worker: 'worker' abilities { name: 'cpu' }");
  const auto report = [&](const std::string& lease) {
    Queue::Ask next{request};
    const bool recorded = queue_->Report(lease, Evidence(v1::OUTCOME_PASS), {}, &next);
    return std::pair(recorded, next.job.value_or(v1::Job()).lease());
  };
  EXPECT_EQ(report("no such lease"), std::pair(false, std::string()));
  const auto [recorded, second] = report(Lease());
  EXPECT_TRUE(recorded);
  Restart();
  EXPECT_EQ(report(second), std::pair(true, std::string()));
  EXPECT_EQ(Verdicts(batch).size(), 2);
}

TEST_F(StoreTest, ReportsThatShareAWriteAreEachCountedOnce) {
  const std::string first = Submit({"a", "b", "c"});
  const std::string second = Submit({"d"});
  // The batches take turns.
  const std::array leases{Lease(), Lease(), Lease(), Lease(), std::string("no such lease")};
  const auto finding = Parsed<v1::Verdict>(
      "checks { id: 'X' status: STATUS_FAIL probes_counted: 1 findings { severity: SEVERITY_FAIL } "
      "}");
  const auto none = Parsed<v1::Verdict>("checks { id: 'X' status: STATUS_PASS probes_counted: 1 }");
  std::vector<std::pair<int, v1::Verdict>> sent{{0, finding}, {1, finding},
                                                {0, none},    {4, none},
                                                {2, none},    {3, Evidence(v1::OUTCOME_ERROR)}};
  const v1::Device device;
  std::list<Queue::Reporting> reports;
  std::vector<Queue::Reporting*> together;
  for (auto& [job, evidence] : sent) {
    together.push_back(&reports.emplace_back(Queue::Reporting{leases.at(job), evidence, device}));
    if (job != 2) queue_->Prepare(reports.back());
  }
  queue_->Write(together);

  for (const Queue::Reporting& report : reports)
    EXPECT_EQ(queue_->Conclude(report), report.lease != leases[4]);
  std::vector<std::string> stored;
  for (const std::string& batch : {first, second}) {
    for (const v1::Verdict& verdict : Verdicts(batch))
      stored.push_back(verdict.id() + ' ' + v1::Outcome_Name(verdict.outcome()));
  }
  EXPECT_THAT(stored, testing::ElementsAre("a OUTCOME_FAIL", "b OUTCOME_PASS", "d OUTCOME_FAIL"));
  EXPECT_EQ(Count("SELECT 10 * applied + failed FROM check_counts WHERE batch = 1"), 21);
  EXPECT_EQ(FindBatch(*database_, first).finished(), 2);
  EXPECT_EQ(queue_->Measure().queued, 1);
  EXPECT_EQ(Count("SELECT count(*) FROM packs"), 1);
}

TEST_F(StoreTest, NoReportOfAWriteThatFailsIsAcknowledgedAndEachCanBeSentAgain) {
  const std::string batch = Submit({"a", "b"});
  const std::array leases{Lease(), Lease()};
  std::array evidence{Evidence(v1::OUTCOME_PASS), Evidence(v1::OUTCOME_PASS)};
  database_->Execute(
      "CREATE TRIGGER refuse AFTER INSERT ON verdicts WHEN NEW.id = 2 "
      "BEGIN SELECT RAISE(ABORT, 'refused'); END");
  const v1::Device device;
  Queue::Reporting first{leases[0], evidence[0], device};
  Queue::Reporting second{leases[1], evidence[1], device};
  queue_->Write({&first, &second});
  EXPECT_ANY_THROW(queue_->Conclude(first));
  EXPECT_ANY_THROW(queue_->Conclude(second));
  EXPECT_THAT(Verdicts(batch), testing::IsEmpty());

  database_->Execute("DROP TRIGGER refuse");
  for (const std::string& lease : leases)
    EXPECT_TRUE(queue_->Report(lease, Evidence(v1::OUTCOME_PASS)));
  EXPECT_EQ(Verdicts(batch).size(), 2);
}

TEST_F(StoreTest, ACheckThatAVerdictNamesTwiceIsCountedOnce) {
  Submit({"a"});
  const std::string check = "checks { id: 'X' status: STATUS_PASS probes_counted: 1 }";
  queue_->Report(Lease(), Parsed<v1::Verdict>(check + check));
  EXPECT_EQ(Count("SELECT applied FROM check_counts"), 1);
}

TEST_F(StoreTest, QueuesNothingOfAnUnfinishedOrRefusedSubmission) {
  {
    Submission cut_off(*database_, *queue_, {}, now_);
    cut_off.Add(ChunkOf({"a"}));
    EXPECT_FALSE(queue_->Lease("worker", Cpu()));
  }
  EXPECT_THAT(
      [&] {
        Submit({"a", "b", "a"});
      },
      ThrowsMessage<InputError>(HasSubstr("pairs 1 and 3")));
  EXPECT_THROW(Submit({}), InputError);
  EXPECT_FALSE(
      database_->Query("SELECT 1 FROM batches UNION SELECT 1 FROM jobs UNION SELECT 1 FROM sources")
          .Next());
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
  EXPECT_FALSE(queue_->Lease("other", Cpu()));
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
  EXPECT_FALSE(queue_->Lease("worker", Cpu()));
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
  EXPECT_EQ(queue_->Lease("worker", Cpu()).value().pair().id(), "ours");
  EXPECT_FALSE(queue_->Lease("worker", Cpu()));
}

TEST_F(StoreTest, RefusesAFileThatIsInUseOrNotItsOwn) {
  const auto refusal = [](const char* text) { return ThrowsMessage<InputError>(HasSubstr(text)); };
  EXPECT_THAT([&] { store::Database{path_}; }, refusal("in use by another coordinator"));

  const std::filesystem::path other = folder_.path() / "other";
  SQLite::Database(other.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE)
      .exec("CREATE TABLE mine (x)");
  EXPECT_THAT([&] { store::Database{other}; }, refusal("another program's"));
  std::ofstream(other) << "Notes that must not be overwritten, long enough to be read as a header.";
  EXPECT_THAT([&] { store::Database{other}; }, refusal("not a database"));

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
  EXPECT_EQ(queue_->Lease("worker", Cpu()).value().settings().DebugString(),
            settings.DebugString());

  const std::string older = Submit({"a"});
  const std::string newer = Submit({"a"});
  settings.mutable_replay()->Clear();
  Submit({"a"}, "", settings);
  v1::ListBatchesRequest request;
  EXPECT_THAT(ListBatches(*database_, request).batches(),
              testing::ElementsAre(testing::Property(&v1::Batch::batch_id, newer),
                                   testing::Property(&v1::Batch::batch_id, older)));
  request.set_limit(1);
  EXPECT_THAT(ListBatches(*database_, request).batches(),
              testing::ElementsAre(testing::Property(&v1::Batch::batch_id, newer)));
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
  const v1::GetKernelResponse judged = ReadKernel(*database_, batch, "a");
  EXPECT_EQ(judged.pair().reference(), "task");
  EXPECT_EQ(judged.pair().candidate(), "kernel a");
  EXPECT_EQ(judged.settings().timeout_seconds(), 0);
  EXPECT_EQ(judged.verdict().seed(), judged.settings().seed());
  EXPECT_EQ(judged.verdict().outcome(), v1::OUTCOME_FAIL);
  EXPECT_FALSE(ReadKernel(*database_, batch, "b").has_verdict());
  EXPECT_FALSE(ReadKernel(*database_, other, "a").has_verdict());
  EXPECT_THROW(ReadKernel(*database_, other, "b"), NotFound);
  EXPECT_THROW(ReadKernel(*database_, "absent", "a"), NotFound);
}

TEST_F(StoreTest, AReaderFollowsARunningCoordinatorAndCannotWrite) {
  const std::string batch = Submit({"a"});
  store::Database reader(path_, store::Database::ReadOnly());
  EXPECT_EQ(ReadResults(reader, batch, 0).value().finished, 0);
  queue_->Report(Lease(), Evidence(v1::OUTCOME_PASS));
  EXPECT_EQ(ReadResults(reader, batch, 0).value().finished, 1);
  EXPECT_THROW(reader.Execute("DELETE FROM batches"), SQLite::Exception);
}

TEST_F(StoreTest, AReaderRefusesAFileThatItCannotUnderstand) {
  const auto refusal = [](const std::filesystem::path& path, const char* cause) {
    EXPECT_THAT([&] { store::Database(path, store::Database::ReadOnly()); },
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

TEST_F(StoreTest, AResendNeedsNoRoomInAFullQueue) {
  Restart({.max_queued = 3});
  const std::string batch = Submit({"a", "b"}, "key");
  EXPECT_THAT(
      [&] {
        Submit({"a", "b"});
      },
      ThrowsMessage<store::NoRoom>(HasSubstr("the queue is full")));
  EXPECT_THAT([&] { Submit(Ids(4)); }, ThrowsMessage<InputError>(HasSubstr("at most 3 pairs")));
  Submit({"c"});
  EXPECT_EQ(Submit({"a", "b"}, "key"), batch);
  Lease();
  Submit({"d"});
  EXPECT_EQ(queue_->Measure().queued, 3);
}

TEST_F(StoreTest, SubmissionsThatArriveTogetherCannotOverfillTheQueue) {
  Restart({.max_queued = 3});
  Submission slow(*database_, *queue_, {}, now_);
  slow.Add(ChunkOf({"a", "b"}));
  Submit({"c", "d"});
  EXPECT_THROW(slow.Finish(), store::NoRoom);
  EXPECT_EQ(queue_->Measure().queued, 2);
}

TEST_F(StoreTest, LeftoversAreRemovedButNeverBesideALiveSubmission) {
  Submission arriving(*database_, *queue_, {}, now_);
  arriving.Add(ChunkOf({"a"}));
  RemoveIncompleteBatches(*database_, 1);
  EXPECT_EQ(Count("SELECT count(*) FROM jobs"), 1);
  RemoveIncompleteBatches(*database_, 0);
  EXPECT_EQ(Count("SELECT count(*) FROM jobs"), 0);
}

TEST_F(StoreTest, AFullDiskRefusesABatchAndKeepsAVerdictForLater) {
  const std::string batch = Submit({"a"});
  const std::string lease = Lease();
  database_->Execute("PRAGMA max_page_count = 1");
  EXPECT_THAT([&] { Submit(Ids(2000)); }, ThrowsMessage<store::NoRoom>(HasSubstr("is full")));
  v1::Verdict large = Evidence(v1::OUTCOME_PASS);
  large.add_notes(RandomToken(100'000));
  EXPECT_THROW(queue_->Report(lease, large), store::NoRoom);
  EXPECT_TRUE(queue_->Renew(lease));

  database_->Execute("PRAGMA max_page_count = 1000000");
  EXPECT_TRUE(queue_->Report(lease, large));
  EXPECT_EQ(Verdicts(batch).at(0).attempts(), 1);
  EXPECT_EQ(Count("SELECT count(*) FROM jobs"), 1);
}

TEST_F(StoreTest, AWriteThatThrowsUndoesNoOtherInItsCommit) {
  database_->Execute("CREATE TABLE numbers (n)");
  {
    std::array<std::jthread, 8> writers;
    for (std::jthread& writer : writers) {
      writer = std::jthread([&] {
        for (int n = 0; n < 50; ++n) {
          const auto write = [&] {
            database_->Write([&] {
              database_->Execute("INSERT INTO numbers VALUES (?)", n % 2);
              if (n % 2 == 1) throw InputError("odd");
            });
          };
          if (n % 2 == 0) {
            write();
          } else {
            EXPECT_THROW(write(), InputError);
          }
        }
      });
    }
  }
  EXPECT_EQ(Count("SELECT count(*) FROM numbers"), 200);
  EXPECT_EQ(Count("SELECT sum(n) FROM numbers"), 0);
}

TEST_F(StoreTest, PrunesOnlyOldFinishedBatchesAndTheSourcesThatOnlyTheyUse) {
  const std::string old = Submit(Ids(450), "key");
  while (const auto job = queue_->Lease("worker", Cpu()))
    queue_->Report(job->lease(), Evidence(v1::OUTCOME_PASS));
  const std::string recent = Submit({"0"});
  const std::string lease = Lease();
  const std::string unfinished = Submit({"a", "b"});
  queue_->Report(Lease(), Evidence(v1::OUTCOME_PASS));
  now_ = 100;
  queue_->Report(lease, Evidence(v1::OUTCOME_PASS));

  EXPECT_EQ(PruneBatches(*database_, 99).kernels(), 450);
  EXPECT_FALSE(ReadResults(*database_, old, 0));
  EXPECT_EQ(ReadKernel(*database_, recent, "0").pair().candidate(), "kernel 0");
  EXPECT_EQ(Verdicts(unfinished).size(), 1);
  EXPECT_EQ(Count("SELECT count(*) FROM sources"), 4);
  EXPECT_NE(Submit({"other"}, "key"), old);
}

TEST_F(StoreTest, ACancellationThatWasCutOffIsFinishedAndNothingOfItIsLeased) {
  const std::string batch = Submit(Ids(1200));
  database_->Execute("UPDATE batches SET cancelled_at = 0");
  Restart();
  EXPECT_FALSE(queue_->Lease("worker", Cpu()));
  queue_->FinishCancelling();
  EXPECT_THAT(Verdicts(batch),
              testing::AllOf(testing::SizeIs(1200),
                             testing::Each(testing::Property(&v1::Verdict::cancelled, true))));
}

}  // namespace
}  // namespace assay::coordinator
