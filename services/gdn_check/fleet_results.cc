#include <cmath>
#include <set>

#include "gdn_check/gauges.h"
#include "gdn_check/gdn_check.h"
#include "store/history.h"

namespace assay::gdn_check {
namespace {

class FleetResults {
 public:
  FleetResults(store::Database& database, metrics::Registry& registry)
      : database_(database), gauges_(registry, "assay_gdn") {}

  void operator()(const std::vector<v1::WorkerStatus>& workers) {
    std::vector<v1::GdnResult> results;
    for (const v1::WorkerStatus& worker : workers) {
      for (const v1::Device& device : worker.devices())
        results.insert(results.end(), device.gdn_results().begin(), device.gdn_results().end());
    }
    gauges_.Set(results);  // First, since the disk may be full.
    std::set<Key> seen;
    for (const v1::WorkerStatus& worker : workers) Store(worker, seen);
    stored_ = std::move(seen);
  }

 private:
  using Key = std::tuple<std::string, int, std::string, double>;

  void Store(const v1::WorkerStatus& worker, std::set<Key>& seen) {
    for (int index = 0; index < worker.devices_size(); ++index) {
      for (const v1::GdnResult& result : worker.devices(index).gdn_results()) {
        if (!std::isfinite(result.finished_at())) continue;
        const Key key{worker.name(), index, result.member(), result.finished_at()};
        if (!stored_.contains(key)) StoreSelfCheck(database_, worker, index, result);
        seen.insert(key);
      }
    }
  }

  store::Database& database_;
  GdnGauges gauges_;
  // Those of the last call, which spares most calls a write.
  std::set<Key> stored_;
};

}  // namespace

coordinator::FleetWatcher WatchFleet(store::Database& database, metrics::Registry& registry) {
  return FleetResults(database, registry);
}

}  // namespace assay::gdn_check
