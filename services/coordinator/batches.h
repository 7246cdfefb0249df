// Batches going into the database, and their verdicts coming out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "assay/v1/audit_service.pb.h"
#include "coordinator/database.h"

namespace assay::coordinator {

struct KeyTaken : InputError {
  using InputError::InputError;
};

// One batch on its way in. Chunks go to disk as they come, but no job can be leased until Finish,
// and an abandoned submission leaves no batch. Methods throw InputError on bad contents.
class Submission {
 public:
  Submission(Database& database, const v1::SubmitBatchRequest::Header& header, double now);
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission();

  void Add(const v1::SubmitBatchRequest::Chunk& chunk);

  // Queues the batch, or returns the earlier one that had this key. Throws KeyTaken if that one
  // had other contents.
  v1::SubmitBatchResponse Finish();

 private:
  int64_t StoreSource(const std::string& code);

  Database& database_;
  std::string key_;
  std::string name_;
  std::string digest_;
  int64_t batch_ = 0;
  int64_t total_ = 0;
  bool queued_ = false;
};

// Removes what was arriving when the last coordinator stopped.
void DiscardUnfinishedSubmissions(Database& database);

struct ResultPage {
  int64_t total = 0;
  int64_t finished = 0;
  // Each with its verdict, position and cursor. Empty only if there is no more so far.
  std::vector<v1::StreamResultsResponse> results;
};

// The next few verdicts after the cursor, or nothing if there is no such batch.
std::optional<ResultPage> ReadResults(Database& database, const std::string& batch_id,
                                      int64_t after_cursor);

// Nothing if there is no such batch, or no such id in it.
std::optional<v1::GetKernelResponse> ReadKernel(Database& database, const std::string& batch_id,
                                                const std::string& id);

// The ids of the newest batches that are not replays, newest first.
std::vector<std::string> NewestBatches(Database& database, size_t most);

}  // namespace assay::coordinator
