#include <gtest/gtest.h>

#include "gpu_worker/daemon/monitoring/monitoring_site.h"
#include "metrics/test_samples.h"

namespace assay::worker {
namespace {

using metrics::SamplesOf;

v1::HeartbeatRequest StateWith(const std::vector<std::string>& troubles) {
  v1::HeartbeatRequest state;
  for (const std::string& trouble : troubles) state.add_devices()->set_trouble(trouble);
  return state;
}

TEST(WorkerMetricsTest, AnOutageCountsOnceHoweverLongItLasts) {
  WorkerMetrics metrics;
  for (const char* trouble : {"at the start", "still", "", "", "again", "still"})
    metrics.SetState(StateWith({"", trouble}));
  const auto samples = SamplesOf(metrics.AsText());
  EXPECT_EQ(samples.at(R"(assay_worker_device_outages_total{device="0"})"), 0);
  EXPECT_EQ(samples.at(R"(assay_worker_device_outages_total{device="1"})"), 2);
  EXPECT_EQ(samples.at(R"(assay_worker_device_healthy{device="0"})"), 1);
  EXPECT_EQ(samples.at(R"(assay_worker_device_healthy{device="1"})"), 0);
}

TEST(WorkerMetricsTest, ItIsInOneStateAtATime) {
  WorkerMetrics metrics;
  const auto states = [&] {
    std::string found;
    for (const std::string state : {"starting", "active", "draining"}) {
      if (SamplesOf(metrics.AsText()).at("assay_worker_state{state=\"" + state + "\"}") == 1)
        found += state;
    }
    return found;
  };
  EXPECT_EQ(states(), "starting");
  v1::HeartbeatRequest state;
  metrics.SetState(state);
  EXPECT_EQ(states(), "active");
  state.set_draining(true);
  metrics.SetState(state);
  EXPECT_EQ(states(), "draining");
}

TEST(WorkerMetricsTest, AttemptsCountUnderTheirDeviceAndEnd) {
  const std::map<AttemptEnd, std::string> ends{{AttemptEnd::kReported, "reported"},
                                               {AttemptEnd::kError, "error"},
                                               {AttemptEnd::kLost, "lost"},
                                               {AttemptEnd::kReleased, "released"}};
  for (const auto& [end, name] : ends) {
    WorkerMetrics metrics;
    metrics.StartAttempt(1);
    metrics.StartAttempt(1);
    metrics.EndAttempt(1, end);
    metrics.SetState(StateWith({"", ""}));
    const auto samples = SamplesOf(metrics.AsText());
    EXPECT_EQ(samples.at(R"(assay_worker_jobs{device="1"})"), 1);
    EXPECT_EQ(samples.at(R"(assay_worker_attempts_total{device="0",result=")" + name + "\"}"), 0);
    EXPECT_EQ(samples.at(R"(assay_worker_attempts_total{device="1",result=")" + name + "\"}"), 1);
  }
}

class MonitoringSiteTest : public testing::Test {
 protected:
  HttpAnswer Ask(const char* path, const char* method = "GET") const {
    return site_.handle({.method = method, .path = path});
  }

  WorkerMetrics metrics_;
  Vitals vitals_;
  HttpSite site_ = MonitoringSite(metrics_, vitals_);
};

TEST_F(MonitoringSiteTest, HealthFailsOnlyWhileTheBeatsHaveStopped) {
  EXPECT_EQ(Ask("/healthz").status, 200);
  vitals_.Beat(Vitals::Clock::now() - 2 * Vitals::kLongestGap);
  EXPECT_EQ(Ask("/healthz").status, 503);
  EXPECT_EQ(Ask("/metrics").body, metrics_.AsText());
  vitals_.Beat(Vitals::Clock::now());
  EXPECT_EQ(Ask("/healthz").status, 200);
}

TEST_F(MonitoringSiteTest, ReadinessSaysWhatKeepsJobsAway) {
  const auto readiness = [&] {
    EXPECT_EQ(Ask("/healthz").status, 200);
    const HttpAnswer answer = Ask("/readyz");
    return std::to_string(answer.status) + ' ' + answer.body;
  };
  EXPECT_EQ(readiness(), "503 the worker is starting\n");
  vitals_.SetState(StateWith({"hot", ""}));
  EXPECT_EQ(readiness(), "503 the coordinator does not answer\n");
  vitals_.SetConnected(true);
  EXPECT_EQ(readiness(), "200 ok\n");
  v1::HeartbeatRequest state = StateWith({"hot", "hot"});
  vitals_.SetState(state);
  EXPECT_EQ(readiness(), "503 no device passes its self-test\n");
  state.set_draining(true);
  vitals_.SetState(state);
  EXPECT_EQ(readiness(), "503 the worker is draining\n");
}

TEST_F(MonitoringSiteTest, ItServesNothingElse) {
  EXPECT_EQ(Ask("/healthz", "HEAD").status, 200);
  EXPECT_EQ(Ask("/").status, 404);
  EXPECT_EQ(Ask("/metrics", "POST").status, 405);
}

}  // namespace
}  // namespace assay::worker
