// A batch on its way into the database.
#pragma once

#include <unordered_map>

#include "coordinator/queue/queue.h"

namespace assay::coordinator {

struct KeyTaken : InputError {
  using InputError::InputError;
};

// Chunks go to disk as they come, but no job can be leased until Finish, and an abandoned
// submission leaves no batch. Methods throw InputError on bad contents, and NoRoom.
class Submission {
 public:
  // A user whom a token proves has keys that are no other user's.
  Submission(Database& database, Queue& queue, const v1::SubmitBatchRequest::Header& header,
             double now, bool user_is_proven = false);
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission();

  void Add(const v1::SubmitBatchRequest::Chunk& chunk);

  // Queues the batch, or returns the earlier one that had this key. Throws KeyTaken if that one
  // had other contents.
  v1::SubmitBatchResponse Finish();

 private:
  struct Earlier {
    std::string name;
    std::string digest;
  };
  struct Parts {
    std::string reference_sha256;
    std::string candidate_sha256;
    v1::Pair details;
  };

  [[nodiscard]] std::optional<Earlier> FindEarlier() const;
  void Store(const v1::Pair& pair, int64_t position, const Parts& parts);
  int64_t StoreSource(const std::string& code, const std::string& sha256);

  Database& database_;
  Queue& queue_;
  std::optional<std::string> key_;
  std::optional<std::string> stored_key_;
  std::string name_;
  std::string digest_;
  bool timed_;
  // Once there is one, nothing is stored, so a resend needs no room.
  std::optional<Earlier> earlier_;
  int64_t batch_ = 0;
  int64_t total_ = 0;
  int64_t source_bytes_ = 0;
  bool queued_ = false;
  // By the reference's row.
  std::unordered_map<int64_t, int64_t> jobs_of_task_;
};

}  // namespace assay::coordinator
