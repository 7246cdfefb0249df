// Decides whose job goes next. It holds only counts, so its size does not follow the queue's.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "coordinator/schedule/needs.h"

namespace assay::coordinator {

inline int64_t QueuedIn(const store::OpenBatch& batch) {
  int64_t queued = 0;
  for (const auto& [needs, count] : batch.queued) queued += count;
  return queued;
}

// Not thread-safe. Batches go by their row in the database.
class Schedule {
 public:
  struct Batch : store::OpenBatch {
    int64_t running = 0;
    uint64_t last_turn = 0;
  };
  struct User {
    int64_t batches = 0;
    int64_t queued = 0;
    int64_t running = 0;
    uint64_t last_turn = 0;
  };
  struct Choice {
    int64_t batch;
    Needs needs;
  };
  using Acceptable = std::function<bool(const v1::Requirements&, const Needs&)>;

  // A batch with nothing queued or running is left out, now and later.
  void Add(int64_t id, Batch batch) {
    if (batch.queued.empty() && batch.running == 0) return;
    User& user = users_[batch.user];
    ++user.batches;
    user.running += batch.running;
    user.queued += QueuedIn(batch);
    queued_ += QueuedIn(batch);
    batches_.emplace(id, std::move(batch));
  }

  void Remove(int64_t id) {
    const auto found = batches_.find(id);
    if (found == batches_.end()) return;
    const Batch& batch = found->second;
    User& user = users_.at(batch.user);
    user.running -= batch.running;
    user.queued -= QueuedIn(batch);
    if (--user.batches == 0) users_.erase(batch.user);
    queued_ -= QueuedIn(batch);
    batches_.erase(found);
  }

  // By priority; then the user with the fewest jobs running, or whose last turn is longest ago;
  // then likewise among that user's batches.
  [[nodiscard]] std::optional<Choice> Choose(const Acceptable& acceptable) const {
    std::optional<Choice> choice;
    std::tuple<int, int64_t, uint64_t, int64_t, uint64_t> best;
    for (const auto& [id, batch] : batches_) {
      const User& user = users_.at(batch.user);
      const std::tuple rank(-batch.settings.priority(), user.running, user.last_turn, batch.running,
                            batch.last_turn);
      if (choice && rank >= best) continue;
      const v1::Requirements& requirements = batch.settings.requirements();
      // The neediest first, since fewer devices can take them.
      const auto kind =
          std::find_if(batch.queued.rbegin(), batch.queued.rend(),
                       [&](const auto& jobs) { return acceptable(requirements, jobs.first); });
      if (kind == batch.queued.rend()) continue;
      choice = {id, kind->first};
      best = rank;
    }
    return choice;
  }

  void Start(const Choice& choice) {
    Batch& batch = batches_.at(choice.batch);
    User& user = users_.at(batch.user);
    if (--batch.queued.at(choice.needs) == 0) batch.queued.erase(choice.needs);
    --queued_;
    --user.queued;
    ++batch.running;
    ++user.running;
    batch.last_turn = user.last_turn = ++turns_;
  }

  // A running job ends, or is queued again with these needs.
  void Stop(int64_t id, const std::optional<Needs>& again) {
    Batch& batch = batches_.at(id);
    --batch.running;
    --users_.at(batch.user).running;
    if (again) {
      ++batch.queued[*again];
      ++queued_;
      ++users_.at(batch.user).queued;
    }
    if (batch.queued.empty() && batch.running == 0) Remove(id);
  }

  [[nodiscard]] const std::map<int64_t, Batch>& batches() const { return batches_; }
  [[nodiscard]] int64_t queued() const { return queued_; }
  [[nodiscard]] User ShareOf(const std::string& user) const {
    return users_.contains(user) ? users_.at(user) : User();
  }

 private:
  std::map<int64_t, Batch> batches_;
  std::map<std::string, User> users_;
  int64_t queued_ = 0;
  uint64_t turns_ = 0;
};

}  // namespace assay::coordinator
