#include "coordinator/schedule/schedule.h"

#include <algorithm>
#include <tuple>

namespace assay::coordinator {

int64_t QueuedIn(const Schedule::Batch& batch) {
  int64_t queued = 0;
  for (const auto& [needs, count] : batch.queued) queued += count;
  return queued;
}

void Schedule::Add(int64_t id, Batch batch) {
  if (batch.queued.empty() && batch.running == 0) return;
  User& user = users_[batch.user];
  ++user.batches;
  user.running += batch.running;
  queued_ += QueuedIn(batch);
  batches_.emplace(id, std::move(batch));
}

void Schedule::Remove(int64_t id) {
  const auto found = batches_.find(id);
  if (found == batches_.end()) return;
  const Batch& batch = found->second;
  User& user = users_.at(batch.user);
  user.running -= batch.running;
  if (--user.batches == 0) users_.erase(batch.user);
  queued_ -= QueuedIn(batch);
  batches_.erase(found);
}

std::optional<Schedule::Choice> Schedule::Choose(const Acceptable& acceptable) const {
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

void Schedule::Start(const Choice& choice) {
  Batch& batch = batches_.at(choice.batch);
  User& user = users_.at(batch.user);
  if (--batch.queued.at(choice.needs) == 0) batch.queued.erase(choice.needs);
  --queued_;
  ++batch.running;
  ++user.running;
  batch.last_turn = user.last_turn = ++turns_;
}

void Schedule::Stop(int64_t id, const std::optional<Needs>& again) {
  Batch& batch = batches_.at(id);
  --batch.running;
  --users_.at(batch.user).running;
  if (again) {
    ++batch.queued[*again];
    ++queued_;
  }
  if (batch.queued.empty() && batch.running == 0) Remove(id);
}

}  // namespace assay::coordinator
