// Plays random histories against the queue and against a plain model of it.
#include <random>

#include "coordinator/queue/test_store.h"

namespace assay::coordinator {
namespace {

constexpr double kTerm = Queue::Options().lease_seconds;
constexpr int kAttempts = Queue::Options().max_attempts;

struct ModelJob {
  std::string batch;
  std::string id;
  int priority = 0;
  bool needs_card = false;

  int attempts = 0;
  int lapses = 0;
  // Of its current attempt, or of the one whose report was stored.
  std::string lease;
  std::string worker;
  double expiry = 0;
  std::optional<v1::Outcome> outcome;
  bool cancelled = false;

  [[nodiscard]] bool queued() const { return !outcome && lease.empty(); }
  [[nodiscard]] bool leased() const { return !outcome && !lease.empty(); }
  [[nodiscard]] bool suspect() const { return lapses == kAttempts - 1; }
};

class QueueModelTest : public StoreTest, public testing::WithParamInterface<unsigned> {
 protected:
  size_t Pick(size_t bound) { return random_() % bound; }

  void Step() {
    const size_t roll = Pick(100);
    if (roll < 3) return SubmitSome();
    if (roll < 42) return LeaseOne();
    if (roll < 70) return ReportOne();
    if (roll < 78) return RenewOne();
    if (roll < 82) return ReleaseOne();
    if (roll < 92) return PassTime(static_cast<double>(Pick(45)));
    if (roll < 97) return FailACommit();
    if (roll < 98) return CancelOne();
    Restart();
    for (ModelJob& job : jobs_) job.expiry = now_ + kTerm;
  }

  void SubmitSome() {
    v1::Settings settings;
    settings.set_priority(static_cast<int>(Pick(3)) - 1);
    if (Pick(4) == 0) settings.mutable_requirements()->set_device("cuda");
    const std::vector<std::string> ids = Ids(1 + static_cast<int>(Pick(12)));
    const std::string key = std::to_string(jobs_.size());
    const std::string batch = Submit(ids, key, settings, std::to_string(Pick(3)));
    EXPECT_EQ(Submit(ids, key, settings), batch);
    for (const std::string& id : ids)
      jobs_.push_back({batch, id, settings.priority(), settings.has_requirements()});
  }

  void LeaseOne() {
    const std::string worker = std::to_string(Pick(4));
    const bool card = worker >= "2";
    const bool has_suspect = std::any_of(jobs_.begin(), jobs_.end(), [&](const ModelJob& job) {
      return job.leased() && job.suspect() && job.worker == worker;
    });
    const auto eligible = [&](const ModelJob& job) {
      return job.queued() && (card || !job.needs_card) && !(has_suspect && job.suspect());
    };
    std::optional<int> highest;
    for (const ModelJob& job : jobs_) {
      if (eligible(job)) highest = std::max(job.priority, highest.value_or(job.priority));
    }
    const std::optional<v1::Job> given = queue_->Lease(worker, card ? Card("card", 80) : Cpu());
    ASSERT_EQ(given.has_value(), highest.has_value());
    if (!given) return;
    ModelJob& job = *std::find_if(jobs_.begin(), jobs_.end(), [&](const ModelJob& other) {
      return other.batch == given->batch_id() && other.id == given->pair().id();
    });
    ASSERT_TRUE(eligible(job));
    EXPECT_EQ(job.priority, *highest);
    ++job.attempts;
    job.worker = worker;
    job.expiry = now_ + kTerm;
    issued_.push_back(job.lease = given->lease());
  }

  // A recent lease, which may have ended since, and the job that still has it.
  std::pair<std::string, ModelJob*> SomeLease() {
    const std::string lease =
        issued_.at(issued_.size() - 1 - Pick(std::min<size_t>(issued_.size(), 8)));
    const auto job = std::find_if(jobs_.begin(), jobs_.end(),
                                  [&](const ModelJob& other) { return other.lease == lease; });
    return {lease, job == jobs_.end() ? nullptr : &*job};
  }

  static void EndAttempt(ModelJob& job, v1::Outcome outcome) {
    if (outcome == v1::OUTCOME_ERROR && job.attempts < kAttempts) return job.lease.clear();
    job.outcome = outcome;
  }

  void ReportOne() {
    const auto [lease, job] = SomeLease();
    const v1::Outcome outcome =
        std::array{v1::OUTCOME_PASS, v1::OUTCOME_FAIL, v1::OUTCOME_ERROR}.at(Pick(3));
    EXPECT_EQ(queue_->Report(lease, Evidence(outcome)), job != nullptr);
    if (job != nullptr && job->leased()) EndAttempt(*job, outcome);
  }

  void RenewOne() {
    const auto [lease, job] = SomeLease();
    EXPECT_EQ(queue_->Renew(lease), job != nullptr && job->leased());
    if (job != nullptr) job->expiry = now_ + kTerm;
  }

  void ReleaseOne() {
    const auto [lease, job] = SomeLease();
    queue_->Release({lease});
    if (job == nullptr || !job->leased()) return;
    --job->attempts;
    job->lease.clear();
  }

  void PassTime(double seconds) {
    Wait(seconds);
    for (ModelJob& job : jobs_) {
      if (!job.leased() || job.expiry > now_) continue;
      ++job.lapses;
      job.lease.clear();
      EndAttempt(job, v1::OUTCOME_ERROR);
    }
  }

  // A deferred constraint fails each commit that changes a job, after the queue has done its work.
  void FailACommit() {
    const auto [lease, job] = SomeLease();
    if (job == nullptr || !job->leased()) return;
    database_->Execute(
        "CREATE TEMP TABLE IF NOT EXISTS trap (id PRIMARY KEY, next REFERENCES trap DEFERRABLE "
        "INITIALLY DEFERRED)");
    database_->Execute(
        "CREATE TEMP TRIGGER spring AFTER UPDATE ON jobs BEGIN INSERT INTO trap VALUES (NULL, 1); "
        "END");
    EXPECT_THROW(queue_->Report(lease, Evidence(v1::OUTCOME_FAIL)), SQLite::Exception);
    database_->Execute("DROP TRIGGER spring");
    // The queue no longer knew of the lease, so it gives it a full term.
    job->expiry = now_ + kTerm;
  }

  void CancelOne() {
    const std::string batch = jobs_.at(Pick(jobs_.size())).batch;
    int64_t open = 0;
    for (ModelJob& job : jobs_) {
      if (job.batch != batch || job.outcome) continue;
      ++open;
      job.lease.clear();
      job.outcome = v1::OUTCOME_ERROR;
      job.cancelled = true;
    }
    EXPECT_EQ(queue_->Cancel(Count("SELECT id FROM batches WHERE name = ?", batch)), open);
  }

  void ExpectSameDepth() {
    const Queue::Depth depth = queue_->Measure();
    EXPECT_EQ(depth.queued,
              std::count_if(jobs_.begin(), jobs_.end(), std::mem_fn(&ModelJob::queued)));
    EXPECT_EQ(depth.leased,
              std::count_if(jobs_.begin(), jobs_.end(), std::mem_fn(&ModelJob::leased)));
  }

  void ExpectSameVerdicts() {
    using Summary = std::tuple<std::string, v1::Outcome, int, bool>;
    std::map<std::string, std::vector<Summary>> expected;
    for (const ModelJob& job : jobs_)
      expected[job.batch].emplace_back(job.id, job.outcome.value(), job.attempts, job.cancelled);
    for (const auto& [batch, summaries] : expected) {
      std::vector<Summary> stored;
      for (const v1::Verdict& verdict : Verdicts(batch))
        stored.emplace_back(verdict.id(), verdict.outcome(), verdict.attempts(),
                            verdict.cancelled());
      EXPECT_THAT(stored, testing::UnorderedElementsAreArray(summaries));
      EXPECT_EQ(ReadResults(*database_, batch, 0).value().finished, std::ssize(summaries));
    }
  }

  std::mt19937 random_{GetParam()};
  std::vector<ModelJob> jobs_;
  std::vector<std::string> issued_{"never issued"};
};

TEST_P(QueueModelTest, AgreesWithTheModelAtEveryStepAndOnEveryVerdict) {
  constexpr int kSteps = 2000;
  SubmitSome();
  for (int step = 0; step < kSteps && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    Step();
    ExpectSameDepth();
  }
  while (!HasFailure() && queue_->Measure().queued + queue_->Measure().leased > 0) {
    LeaseOne();
    ReportOne();
    PassTime(5);
  }
  ExpectSameVerdicts();
  EXPECT_EQ(Count("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
  EXPECT_EQ(Count("SELECT count(*) FROM pragma_foreign_key_check"), 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, QueueModelTest, testing::Range(1U, 9U));

}  // namespace
}  // namespace assay::coordinator
