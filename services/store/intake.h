// A submission's changes to the database. Call them only inside Database::Read or Write.
#pragma once

#include <map>
#include <unordered_map>

#include "store/jobs.h"

namespace assay::store {

// A pair as it is stored. Make it before the write, since digests take time.
struct PairParts {
  explicit PairParts(const v1::Pair& pair);

  std::string reference_sha256;
  std::string candidate_sha256;
  // See JobFacts.
  v1::Pair details;
};

struct KeyedBatch {
  std::string name;
  std::string digest;
};
// Batches from before there were users are anyone's, and have the bare key.
std::optional<KeyedBatch> BatchWithKey(Database& database, const std::optional<std::string>& key,
                                       const std::optional<std::string>& bare_key);

// A batch that nothing else sees until it is complete.
class Intake {
 public:
  Intake(Database& database, const OpenBatch& batch, bool seed_drawn);

  // Throws InputError if an earlier pair has its id.
  void Add(const v1::Pair& pair, const PairParts& parts, const Needs& needs, int effort);
  void Complete(const std::optional<std::string>& key, const std::string& digest);

  [[nodiscard]] int64_t row() const { return row_; }

 private:
  int64_t StoreSource(const std::string& code, const std::string& sha256);
  void WriteHints();

  Database& database_;
  int64_t row_ = 0;
  int64_t pairs_ = 0;
  // By the reference's row.
  std::unordered_map<int64_t, int64_t> jobs_of_task_;
  // Rows by digest. One at a time, each would cost a page's write, so a large batch gathers them.
  // Another batch that arrives meanwhile may store those texts again.
  std::map<std::string, int64_t> held_hints_;
};

}  // namespace assay::store
