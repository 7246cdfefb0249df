// Reads batches and their verdicts. It all holds for every schema version.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "assay/v1/audit_service.pb.h"
#include "store/database.h"

namespace assay::store {

struct ResultPage {
  int64_t total = 0;
  int64_t finished = 0;
  // Each with its verdict, position and cursor. Empty only if there is no more so far.
  std::vector<v1::StreamResultsResponse> results;
};

// Both throw NotFound.
int64_t RowOf(Database& database, const std::string& batch_id);
v1::Batch FindBatch(Database& database, const std::string& batch_id);

// As it was submitted. Call it only inside Database::Read or Write.
v1::Pair PairOf(Database& database, int64_t job);

// A result that is only to be sent may have its verdict as it was stored, in an unknown field of
// that number. Its receiver cannot tell.
enum class Form { kParsed, kToSend };

// The next few verdicts after the cursor, or nothing if there is no such batch.
std::optional<ResultPage> ReadResults(Database& database, const std::string& batch_id,
                                      int64_t after_cursor, Form form = Form::kParsed);

// Throws NotFound.
v1::GetKernelResponse ReadKernel(Database& database, const std::string& batch_id,
                                 const std::string& id);

// As AuditService describes it. A page also ends where it would outgrow a message, so only an empty
// one is surely the last. Throws InputError.
v1::ListBatchesResponse ListBatches(Database& database, const v1::ListBatchesRequest& request);

}  // namespace assay::store
