// Decides whose job goes next. It holds only counts, so its size does not follow the queue's.
#pragma once

#include <functional>
#include <map>

#include "coordinator/schedule/needs.h"

namespace assay::coordinator {

// Not thread-safe. Batches go by their row in the database.
class Schedule {
 public:
  struct Batch : store::OpenBatch {
    int64_t running = 0;
    uint64_t last_turn = 0;
  };
  struct Choice {
    int64_t batch;
    Needs needs;
  };
  using Acceptable = std::function<bool(const v1::Requirements&, const Needs&)>;

  // A batch with nothing queued or running is left out, now and later.
  void Add(int64_t id, Batch batch);
  void Remove(int64_t id);

  // By priority; then the user with the fewest jobs running, or whose last turn is longest ago;
  // then likewise among that user's batches.
  [[nodiscard]] std::optional<Choice> Choose(const Acceptable& acceptable) const;

  void Start(const Choice& choice);
  // A running job ends, or is queued again with these needs.
  void Stop(int64_t id, const std::optional<Needs>& again);

  [[nodiscard]] const std::map<int64_t, Batch>& batches() const { return batches_; }
  [[nodiscard]] int64_t queued() const { return queued_; }

 private:
  struct User {
    int64_t batches = 0;
    int64_t running = 0;
    uint64_t last_turn = 0;
  };

  std::map<int64_t, Batch> batches_;
  std::map<std::string, User> users_;
  int64_t queued_ = 0;
  uint64_t turns_ = 0;
};

int64_t QueuedIn(const Schedule::Batch& batch);

}  // namespace assay::coordinator
