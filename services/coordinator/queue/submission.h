// A batch on its way into the database.
#pragma once

#include "coordinator/queue/queue.h"
#include "store/intake.h"

namespace assay::coordinator {

struct KeyTaken : InputError {
  using InputError::InputError;
};

// A user whom a token proves has keys that are no other user's.
inline std::string StoredKey(const std::string& proven_user, const std::string& key) {
  return proven_user.empty() ? key : proven_user + " " + key;
}

// Chunks go to disk as they come, but no job can be leased until Finish, and an abandoned
// submission leaves no batch. Methods throw InputError on bad contents, and NoRoom.
class Submission {
 public:
  Submission(store::Database& database, Queue& queue, const v1::SubmitBatchRequest::Header& header,
             double now, bool user_is_proven = false, const Allowance& allowance = {});
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission();

  void Add(const v1::SubmitBatchRequest::Chunk& chunk);

  // Queues the batch, or returns the earlier one that had this key. Throws KeyTaken if that one
  // had other contents.
  v1::SubmitBatchResponse Finish();

 private:
  store::Database& database_;
  Queue& queue_;
  Queue::Claimant claimant_;
  std::optional<std::string> key_;
  std::optional<std::string> stored_key_;
  std::string name_;
  std::string digest_;
  bool timed_;
  // Once there is one, nothing is stored, so a resend needs no room.
  std::optional<store::KeyedBatch> earlier_;
  std::optional<store::Intake> intake_;
  int64_t total_ = 0;
  int64_t source_bytes_ = 0;
  bool queued_ = false;
};

}  // namespace assay::coordinator
