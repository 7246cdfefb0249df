// Removes batches, in short writes that let other work in between.
#pragma once

#include <atomic>
#include <stop_token>

#include "assay/v1/audit_service.pb.h"
#include "store/database.h"

namespace assay::store {

// The batch must have no total, so that nothing else sees it. Sources that only it uses go too.
void RemoveBatch(Database& database, int64_t batch);

// Removes what a stop or a full disk has left of a submission or a removal. It cannot tell those
// from a live submission, so it does nothing unless there is none.
void RemoveIncompleteBatches(Database& database, const std::atomic<int>& live_submissions);

// The finished batches whose last verdict came no later than this, in any schema version.
std::vector<int64_t> BatchesFinishedBy(Database& database, double time);

// Removes those.
v1::PruneBatchesResponse PruneBatches(Database& database, double finished_by,
                                      const std::stop_token& stop = {});

}  // namespace assay::store
