#include <cmath>
#include <set>

#include "gdn_check/gdn_check.h"
#include "store/history.h"

namespace assay::gdn_check {

coordinator::FleetWatcher WatchFleet(store::Database& database, metrics::Registry& registry) {
  using Key = std::tuple<std::string, int, std::string, double>;
  // Remembering the results of the last call spares most calls a write.
  return [&, stored = std::set<Key>()](const std::vector<v1::WorkerStatus>& workers) mutable {
    std::vector<v1::GdnResult> results;
    std::vector<std::pair<const v1::WorkerStatus*, int>> places;
    for (const v1::WorkerStatus& worker : workers) {
      for (int device = 0; device < worker.devices_size(); ++device) {
        const auto& found = worker.devices(device).gdn_results();
        results.insert(results.end(), found.begin(), found.end());
        places.resize(results.size(), {&worker, device});
      }
    }
    SetGauges(registry, "assay_gdn", results);  // First, since the disk may be full.
    std::set<Key> seen;
    for (size_t i = 0; i < results.size(); ++i) {
      if (!std::isfinite(results[i].finished_at())) continue;
      const auto [worker, device] = places[i];
      const Key key{worker->name(), device, results[i].member(), results[i].finished_at()};
      if (!stored.contains(key)) StoreSelfCheck(database, *worker, device, results[i]);
      seen.insert(key);
    }
    stored = std::move(seen);
  };
}

}  // namespace assay::gdn_check
