// Removes batches, in short writes that let other work in between.
#pragma once

#include <stop_token>

#include "assay/v1/audit_service.pb.h"
#include "coordinator/database.h"

namespace assay::coordinator {

// The batch must have no total, so that nothing else sees it. Sources that only it uses go too.
void RemoveBatch(Database& database, int64_t batch);

// Removes what was arriving, or being removed, when the last coordinator stopped.
void RemoveIncompleteBatches(Database& database);

// Removes the finished batches whose last verdict came no later than this.
v1::PruneBatchesResponse PruneBatches(Database& database, double finished_by,
                                      const std::stop_token& stop = {});

}  // namespace assay::coordinator
