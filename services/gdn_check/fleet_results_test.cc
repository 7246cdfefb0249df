#include <cmath>

#include "coordinator/queue/test_store.h"
#include "gdn_check/gdn_check.h"

namespace assay::gdn_check {
namespace {

using GdnResultsTest = coordinator::StoreTest;

v1::WorkerStatus WorkerWith(const char* name, const char* member, v1::Outcome outcome, double error,
                            double finished_at = 1) {
  v1::WorkerStatus worker;
  worker.set_name(name);
  v1::Device& device = *worker.add_devices();
  device.set_name("NVIDIA B200");
  v1::GdnResult& result = *device.add_gdn_results();
  result.set_member(member);
  result.set_back_end("sm_100a");
  result.set_outcome(outcome);
  result.set_bf16_error(error);
  result.set_finished_at(finished_at);
  return worker;
}

TEST_F(GdnResultsTest, EachIsStoredOnceWithItsCardAndBackEnd) {
  metrics::Registry registry;
  const coordinator::FleetWatcher watch = WatchFleet(*database_, registry);
  const v1::WorkerStatus first = WorkerWith("a", "kda", v1::OUTCOME_PASS, 0.25);
  watch({first});
  watch({first});
  WatchFleet(*database_, registry)({first});
  watch({WorkerWith("a", "kda", v1::OUTCOME_FAIL, 0.5, 2),
         WorkerWith("b", "kda", v1::OUTCOME_FAIL, 0.5, NAN)});
  const std::string stored = database_->Read([&] {
    store::Rows row = database_->Query(
        "SELECT group_concat(printf('%s %s %s %s %s', device, back_end, outcome, "
        "quote(fp16_error), bf16_error), '; ') FROM gdn_results");
    row.Next();
    return row[0].getString();
  });
  EXPECT_EQ(stored, "NVIDIA B200 sm_100a pass NULL 0.25; NVIDIA B200 sm_100a fail NULL 0.5");
}

TEST_F(GdnResultsTest, GaugesGiveTheWorstErrorUnderKnownLabelsOnly) {
  using testing::HasSubstr;
  metrics::Registry metrics;
  const coordinator::FleetWatcher watch = WatchFleet(*database_, metrics);
  watch({WorkerWith("a", "kda", v1::OUTCOME_PASS, 0.25),
         WorkerWith("b", "kda", v1::OUTCOME_FAIL, 0.5),
         WorkerWith("c", "made up", v1::OUTCOME_PASS, 0.25)});
  const std::string failing =
      R"(assay_gdn_devices{back_end="sm_100a",member="kda",outcome="fail"})";
  EXPECT_THAT(metrics.AsText(),
              testing::AllOf(HasSubstr(R"(dtype="bf16",member="kda"} 0.5)"),
                             HasSubstr(failing + " 1"), testing::Not(HasSubstr("made up"))));
  watch({});
  EXPECT_THAT(metrics.AsText(), HasSubstr(failing + " 0"));
}

}  // namespace
}  // namespace assay::gdn_check
