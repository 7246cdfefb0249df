// KernelGYM's tasks, kept in the database alone, so that they outlast a restart. Each try at a task
// is a batch of one pair, whose key has the task's id and the try's number.
#pragma once

#include <optional>

#include "coordinator/coordinator.h"
#include "http/gym/request.h"
#include "store/database.h"

namespace assay::http::gym {

// A task's latest try.
struct Progress {
  std::string task_id;
  v1::Batch batch;
  // Absent until there is one that stands.
  std::optional<v1::Verdict> verdict;
};

// Thread-safe. A caller sees only the tasks that were sent under its token's name.
class Ledger {
 public:
  explicit Ledger(const coordinator::Inside& inside);

  // Does nothing if the id is known, unless the task forces it. Throws what submitting throws.
  void Add(const coordinator::Caller& caller, const Task& task);

  // Queues the task again if the kernel was not judged. Throws NotFound.
  Progress Follow(const coordinator::Caller& caller, const std::string& task_id);

 private:
  // Their batches' ids, oldest first.
  std::vector<std::string> TriesAt(const coordinator::Caller& caller, const std::string& task_id);
  void Submit(const coordinator::Caller& caller, const v1::Pair& pair, const v1::Settings& settings,
              size_t earlier_tries);

  const coordinator::Inside inside_;
  // A connection of its own, so that polling holds up no write.
  store::Database database_;
};

}  // namespace assay::http::gym
