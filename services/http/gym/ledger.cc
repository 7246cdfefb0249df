#include "http/gym/ledger.h"

#include <spdlog/fmt/fmt.h>

#include "base/tokens.h"
#include "coordinator/queue/submission.h"
#include "store/batches.h"

namespace assay::http::gym {
namespace {

// The queue makes several attempts within each.
constexpr size_t kTriesToJudge = 3;
// With those that `force_refresh` asks for.
constexpr size_t kMostTries = 100;

// An id of 100 characters may be too long for a key.
std::string KeyOfTry(const std::string& task_id, size_t number) {
  return fmt::format("gym/{}/{}", Digest(task_id).substr(0, 32), number);
}

// The protocol cannot say "not judged", and its clients punish all that is not a pass.
bool DeservesAnotherTry(const v1::Verdict& verdict) {
  return !verdict.has_reward() && !verdict.cancelled() &&
         verdict.outcome() != v1::OUTCOME_TASK_DEFECT;
}

}  // namespace

Ledger::Ledger(const coordinator::Inside& inside)
    : inside_(inside), database_(inside.options.database, store::Database::ReadOnly()) {}

std::vector<std::string> Ledger::TriesAt(const coordinator::Caller& caller,
                                         const std::string& task_id) {
  return database_.Read([&] {
    std::vector<std::string> batches;
    while (const std::optional<store::KeyedBatch> batch = BatchWithKey(
               database_, coordinator::StoredKey(caller.name, KeyOfTry(task_id, batches.size())),
               std::nullopt))
      batches.push_back(batch->name);
    return batches;
  });
}

void Ledger::Submit(const coordinator::Caller& caller, const v1::Pair& pair,
                    const v1::Settings& settings, size_t earlier_tries) try {
  v1::SubmitBatchRequest::Header header;
  header.set_key(KeyOfTry(pair.id(), earlier_tries));
  header.set_user("gym");
  *header.mutable_settings() = settings;
  inside_.submit(caller, header, pair);
} catch (const coordinator::KeyTaken&) {
  // Another request for this id came first.
}

void Ledger::Add(const coordinator::Caller& caller, const Task& task) {
  const size_t tries = TriesAt(caller, task.pair.id()).size();
  if (tries > 0 && !task.force_refresh) return;
  if (tries >= kMostTries) throw InputError("this task_id was refreshed too often; take another");
  Submit(caller, task.pair, task.settings, tries);
}

Progress Ledger::Follow(const coordinator::Caller& caller, const std::string& task_id) {
  const std::vector<std::string> tries = TriesAt(caller, task_id);
  if (tries.empty()) throw NotFound("there is no such task");
  Progress progress{task_id, FindBatch(database_, tries.back())};
  if (progress.batch.finished() == 0) return progress;
  v1::GetKernelResponse kernel = ReadKernel(database_, tries.back(), task_id);
  if (tries.size() < kTriesToJudge && DeservesAnotherTry(kernel.verdict())) {
    kernel.mutable_settings()->clear_seed();
    Submit(caller, kernel.pair(), kernel.settings(), tries.size());
  } else {
    progress.verdict = std::move(*kernel.mutable_verdict());
  }
  return progress;
}

}  // namespace assay::http::gym
