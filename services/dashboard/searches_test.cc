#include "dashboard/searches.h"

#include "coordinator/queue/test_store.h"

namespace assay::dashboard {
namespace {

using SearchesTest = coordinator::StoreTest;
using testing::ElementsAre;

TEST_F(SearchesTest, ASearchGoesOnWithItsBatchAndPagesInTheBatchsOrder) {
  Searches searches(*database_);
  const std::string batch = Submit({"Ab0", "ab1", "c2", "aB3", "ab4"});
  const auto found = [&](int64_t offset) {
    std::vector<std::string> ids;
    searches.Visit(FindBatch(*database_, batch), {.text = "AB", .outcome = v1::OUTCOME_FAIL},
                   Deadline::max(), [&](store::Search& search) {
                     for (const auto& entry : search.Page(*database_, offset, 2))
                       ids.push_back(entry.second.id());
                   });
    return ids;
  };
  const std::array leases{Lease(), Lease(), Lease(), Lease(), Lease()};
  for (const int job : {4, 2}) queue_->Report(leases[job], coordinator::Evidence(v1::OUTCOME_FAIL));
  queue_->Report(leases[1], coordinator::Evidence(v1::OUTCOME_PASS));
  EXPECT_THAT(found(0), ElementsAre("ab4"));
  for (const int job : {3, 0}) queue_->Report(leases[job], coordinator::Evidence(v1::OUTCOME_FAIL));
  EXPECT_THAT(found(0), ElementsAre("Ab0", "aB3"));
  EXPECT_THAT(found(2), ElementsAre("ab4"));
  EXPECT_THAT(found(9), ElementsAre());
}

TEST_F(SearchesTest, EachVerdictIsSeenOnceWheneverItsOutlineIsMerged) {
  constexpr int kKernels = 4500;
  const std::string batch = Submit(coordinator::Ids(kKernels));
  Submit(coordinator::Ids(100));
  const int64_t row = RowOf(*database_, batch);
  const store::Filter filter{.text = "99"};
  store::Search growing(row, filter);
  for (int reported = 1; const auto job = queue_->Lease("worker", coordinator::Cpu()); ++reported) {
    queue_->Report(job->lease(), coordinator::Evidence(v1::OUTCOME_PASS));
    if (reported % 1000 != 0) continue;
    while (growing.GoOn(*database_)) {
    }
    EXPECT_EQ(growing.seen(), reported - 100);
  }
  EXPECT_EQ(Count("SELECT count(*) FROM new_outlines"), 0);
  EXPECT_EQ(Count("SELECT count(*) FROM outlines WHERE batch = ? AND part = 0", row), 2);
  store::Search whole(row, filter);
  for (store::Search* search : {&growing, &whole}) {
    while (search->GoOn(*database_)) {
    }
    EXPECT_EQ(search->seen(), kKernels);
    // 45 end in 99, and 36 more have it just before their last digit.
    EXPECT_EQ(search->matches(), 81);
    EXPECT_EQ(search->Page(*database_, 80, 1).at(4499).id(), "4499");
  }
}

}  // namespace
}  // namespace assay::dashboard
