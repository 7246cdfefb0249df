#include "dashboard/grid_cache.h"

#include "coordinator/queue/test_store.h"

namespace assay::dashboard {
namespace {

using GridCacheTest = coordinator::StoreTest;

TEST_F(GridCacheTest, AGridGrowsWithItsBatchOnlyUpToItsLimit) {
  constexpr int64_t kMostRows = 3;
  GridCache grids(*database_, kMostRows);
  const std::string batch = Submit(coordinator::Ids(5));
  std::vector<int64_t> sizes;
  for (const int verdicts : {2, 2, 1}) {
    for (int count = 0; count < verdicts; ++count)
      queue_->Report(Lease(), coordinator::Evidence(v1::OUTCOME_PASS));
    grids.Visit(FindBatch(*database_, batch), Deadline::max(),
                [&](const Grid& grid) { sizes.push_back(grid.size()); });
  }
  EXPECT_THAT(sizes, testing::ElementsAre(2, kMostRows, kMostRows));
}

}  // namespace
}  // namespace assay::dashboard
