// Stores the checks of the GDN kernels that workers tell of.
#pragma once

#include <set>

#include "assay/v1/audit_service.pb.h"
#include "store/database.h"

namespace assay::coordinator {

// For one thread.
class GdnResults {
 public:
  explicit GdnResults(store::Database& database) : database_(database) {}

  // Stores each result once, however often it is seen, also across restarts.
  void Store(const std::vector<v1::WorkerStatus>& workers);

 private:
  using Key = std::tuple<std::string, int, std::string, double>;

  store::Database& database_;
  // Those of the last call, which spares most calls a write.
  std::set<Key> stored_;
};

}  // namespace assay::coordinator
