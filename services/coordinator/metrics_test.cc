#include "coordinator/metrics.h"

#include <cmath>
#include <random>

#include "coordinator/queue/test_store.h"
#include "metrics/test_samples.h"

namespace assay::coordinator {
namespace {

using metrics::SamplesOf;

using QueueDepthTest = StoreTest;

TEST_F(QueueDepthTest, TheAgeIsThatOfTheOldestJobThatStillWaits) {
  now_ = 100;
  EXPECT_EQ(queue_->Measure().oldest_seconds, 0);
  Submit({"old"});
  now_ = 110;
  Submit({"new"});
  now_ = 115;
  EXPECT_EQ(queue_->Measure().oldest_seconds, 15);
  const std::string lease = Lease();
  EXPECT_EQ(queue_->Measure().oldest_seconds, 5);
  EXPECT_EQ(queue_->Measure().batches, 2);
  queue_->Release({lease});
  Restart();
  EXPECT_EQ(queue_->Measure().oldest_seconds, 15);
  now_ = 0;
  EXPECT_EQ(queue_->Measure().oldest_seconds, 0);
}

TEST_F(QueueDepthTest, JobsAreStrandedWhileNoDeviceMeetsTheirRequirements) {
  const auto on_a_card = Parsed<v1::Settings>("requirements { device: 'cuda' }");
  Submit(Ids(1));
  Submit(Ids(2), "", on_a_card);
  Submit(Ids(4), "", on_a_card);
  EXPECT_EQ(queue_->Measure().stranded, 7);
  fleet_->NoteLease("a", Cpu());
  EXPECT_EQ(queue_->Measure().stranded, 6);
  fleet_->NoteLease("b", Card("NVIDIA H100", 80));
  EXPECT_EQ(queue_->Measure().stranded, 0);
}

TEST(CoordinatorMetrics, CountAVerdictUnderItsOutcomeChecksAndStages) {
  Metrics metrics;
  metrics.CountVerdict(Parsed<v1::Verdict>(R"(
      outcome: OUTCOME_FAIL loose_test: true seconds: 4.5
      checks { id: "EXC-01" status: STATUS_FAIL }
      stages { queue: 50 start: 0.5 compile: 4 })"));
  metrics.CountVerdict(Parsed<v1::Verdict>("outcome: OUTCOME_FAIL loose_test: false"));
  metrics.CountVerdict(
      Parsed<v1::Verdict>("outcome: OUTCOME_ERROR cancelled: true stages { queue: 1 }"));
  const auto samples = SamplesOf(metrics.AsText());
  EXPECT_EQ(samples.at(R"(assay_verdicts_total{outcome="fail"})"), 2);
  EXPECT_EQ(samples.at(R"(assay_verdicts_total{outcome="error"})"), 0);
  EXPECT_EQ(samples.at("assay_cancelled_total"), 1);
  EXPECT_EQ(samples.at(R"(assay_loose_test_passes_total{outcome="fail"})"), 1);
  EXPECT_EQ(samples.at(R"(assay_check_results_total{check="EXC-01",status="fail"})"), 1);
  EXPECT_EQ(samples.at(R"(assay_check_results_total{check="RUN-02",status="pass"})"), 0);
  EXPECT_EQ(samples.at("assay_audit_duration_seconds_sum"), 4.5);
  EXPECT_EQ(samples.at(R"(assay_stage_duration_seconds_sum{stage="queue"})"), 50);
  EXPECT_EQ(samples.at(R"(assay_stage_duration_seconds_sum{stage="compile"})"), 4);
  EXPECT_EQ(samples.at(R"(assay_stage_duration_seconds_count{stage="timing"})"), 0);
}

TEST(CoordinatorMetrics, HaveEveryStageOfTheProtocol) {
  Metrics metrics;
  v1::Verdict verdict;
  const google::protobuf::Descriptor& stages = *v1::Stages::descriptor();
  for (int i = 0; i < stages.field_count(); ++i)
    v1::Stages::GetReflection()->SetDouble(verdict.mutable_stages(), stages.field(i), i + 1);
  metrics.CountVerdict(verdict);
  const auto samples = SamplesOf(metrics.AsText());
  for (int i = 0; i < stages.field_count(); ++i) {
    const std::string& name = stages.field(i)->name();
    EXPECT_EQ(samples.at("assay_stage_duration_seconds_sum{stage=\"" + name + "\"}"), i + 1);
  }
}

TEST(CoordinatorMetrics, CountOnlyTheSlotsThatTakeJobs) {
  Metrics metrics;
  metrics.SetFleet({
      Parsed<v1::WorkerStatus>(
          "state: STATE_ACTIVE devices { slots: 1 } devices { slots: 2 trouble: 'hot' }"),
      Parsed<v1::WorkerStatus>("state: STATE_DRAINING devices { slots: 4 }"),
      Parsed<v1::WorkerStatus>("state: STATE_SILENT devices { slots: 8 }"),
  });
  const auto samples = SamplesOf(metrics.AsText());
  EXPECT_EQ(samples.at("assay_slots"), 1);
  EXPECT_EQ(samples.at(R"(assay_workers{state="active"})"), 1);
  EXPECT_EQ(samples.at(R"(assay_devices{state="active"})"), 1);
  EXPECT_EQ(samples.at(R"(assay_devices{state="out_of_service"})"), 1);
}

TEST(CoordinatorMetrics, GiveNoSizeForADiskThatCannotBeAsked) {
  Metrics metrics;
  const sandbox::Scratch folder;
  metrics.MeasureDisk(folder.path());
  EXPECT_EQ(SamplesOf(metrics.AsText()).at("assay_disk_size_bytes"),
            std::filesystem::space(folder.path()).capacity);
  metrics.MeasureDisk(folder.path() / "gone");
  EXPECT_TRUE(std::isnan(SamplesOf(metrics.AsText()).at("assay_disk_available_bytes")));
}

TEST(CoordinatorMetrics, StayFewAndFiniteWhateverWorkersReport) {
  std::mt19937 random(1);
  const auto text = [&] { return "theirs\"\n" + std::to_string(random()); };
  const auto seconds = [&] {
    return std::array<double, 5>{NAN, INFINITY, -1, 1e308, 2}.at(random() % 5);
  };
  Metrics metrics;
  metrics.SetFleet({});
  const size_t at_first = SamplesOf(metrics.AsText()).size();
  for (int i = 0; i < 300; ++i) {
    v1::Verdict verdict;
    verdict.set_outcome(v1::OUTCOME_FAIL);
    verdict.set_id(text());
    verdict.set_device(text());
    verdict.set_seconds(seconds());
    verdict.mutable_stages()->set_probes(seconds());
    v1::Check& check = *verdict.add_checks();
    check.set_id(text());
    check.set_status(static_cast<v1::Check::Status>(100 + random() % 1000));
    metrics.CountVerdict(verdict);
    auto worker = Parsed<v1::WorkerStatus>("state: STATE_ACTIVE devices {}");
    worker.set_name(text());
    worker.mutable_devices(0)->add_features(text());
    metrics.SetFleet({worker});
  }
  const auto samples = SamplesOf(metrics.AsText());
  EXPECT_EQ(samples.at(R"(assay_check_results_total{check="other",status="unknown"})"), 300);
  EXPECT_EQ(samples.size(), at_first + 1);
  for (const auto& [series, value] : samples) EXPECT_TRUE(value >= 0 && value <= 600) << series;
}

}  // namespace
}  // namespace assay::coordinator
