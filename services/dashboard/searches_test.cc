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
    searches.Visit(FindBatch(*database_, batch), {.text = "AB", .outcome = "fail"}, Deadline::max(),
                   [&](store::Search& search) {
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

}  // namespace
}  // namespace assay::dashboard
