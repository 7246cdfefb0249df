#include "coordinator/gdn_results.h"

#include "store/history.h"

namespace assay::coordinator {

void GdnResults::Store(const std::vector<v1::WorkerStatus>& workers) {
  std::set<Key> seen;
  for (const v1::WorkerStatus& worker : workers) {
    for (int index = 0; index < worker.devices_size(); ++index) {
      for (const v1::GdnResult& result : worker.devices(index).gdn_results()) {
        const Key key{worker.name(), index, result.member(), result.finished_at()};
        if (!stored_.contains(key)) StoreSelfCheck(database_, worker, index, result);
        seen.insert(key);
      }
    }
  }
  stored_ = std::move(seen);
}

}  // namespace assay::coordinator
