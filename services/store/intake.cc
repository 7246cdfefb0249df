#include "store/intake.h"

#include <spdlog/fmt/fmt.h>

#include "base/bounds.h"
#include "base/tokens.h"

namespace assay::store {

PairParts::PairParts(const v1::Pair& pair)
    : reference_sha256(Digest(pair.reference())),
      candidate_sha256(Digest(pair.candidate())),
      details(pair) {
  details.clear_id();
  details.clear_reference();
  details.clear_candidate();
  details.DiscardUnknownFields();
}

std::optional<KeyedBatch> BatchWithKey(Database& database, const std::optional<std::string>& key,
                                       const std::optional<std::string>& bare_key) {
  Rows row = database.Query(
      "SELECT name, digest FROM batches WHERE client_key = ? OR (client_key = ? AND user = '')",
      key, bare_key);
  if (!row.Next()) return std::nullopt;
  return KeyedBatch{row[0].getString(), row[1].getString()};
}

Intake::Intake(Database& database, const OpenBatch& batch, bool seed_drawn) : database_(database) {
  database_.Execute(
      "INSERT INTO batches (name, created_at, settings, user, seed_drawn) VALUES (?, ?, ?, ?, ?)",
      batch.name, batch.submitted_at, batch.settings, batch.user, static_cast<int>(seed_drawn));
  row_ = database_.LastRowId();
  if (!IsAudit(batch.settings)) return;
  for (const auto& [name, value] : batch.settings.labels())
    database_.Execute("INSERT INTO labels VALUES (?, ?, ?)", row_, name, value);
}

int64_t Intake::StoreSource(const std::string& code, const std::string& sha256) {
  if (const auto held = held_hints_.find(sha256); held != held_hints_.end()) return held->second;
  if (Rows known =
          database_.Query("SELECT id FROM source_hints JOIN sources ON id = source "
                          "WHERE start = substr(from_hex(?1), 1, 8) AND sha256 = from_hex(?1)",
                          sha256);
      known.Next())
    return known[0].getInt64();
  database_.Execute("INSERT INTO sources (sha256, frame) VALUES (from_hex(?), compressed(?))",
                    sha256, Blob{code});
  return held_hints_[sha256] = database_.LastRowId();
}

void Intake::WriteHints() {
  for (const auto& [sha256, row] : std::exchange(held_hints_, {})) {
    database_.Execute("REPLACE INTO source_hints VALUES (substr(from_hex(?), 1, 8), ?)", sha256,
                      row);
  }
}

void Intake::Add(const v1::Pair& pair, const PairParts& parts, const Needs& needs, int effort) {
  // The counts only order the queue, so they may start again.
  constexpr size_t kMostTasksCounted = 10'000;
  constexpr int64_t kPairsHintedAtOnce = 1000;
  constexpr size_t kMostHintsHeld = 30'000;
  if (Rows same = database_.Query("SELECT position FROM jobs WHERE batch = ? AND kernel_id = ?",
                                  row_, pair.id());
      same.Next()) {
    throw InputError(fmt::format("pairs {} and {} have the same id, \"{}\"", same[0].getInt64() + 1,
                                 pairs_ + 1, pair.id()));
  }
  const int64_t reference = StoreSource(pair.reference(), parts.reference_sha256);
  const int64_t candidate = StoreSource(pair.candidate(), parts.candidate_sha256);
  std::optional<int64_t> details;
  if (const std::string bytes = parts.details.SerializeAsString(); !bytes.empty())
    details = StoreSource(bytes, Digest(bytes));
  if (pairs_ < kPairsHintedAtOnce || held_hints_.size() > kMostHintsHeld) WriteHints();
  if (jobs_of_task_.size() > kMostTasksCounted) jobs_of_task_.clear();
  // Every task starts before any has a second slot, since each slot needs a judge for its task.
  constexpr int kAboveAnyEffort = 1000;
  const auto earlier = jobs_of_task_[reference]++;
  database_.Execute(
      "INSERT INTO jobs (batch, position, kernel_id, reference, candidate, details, "
      "needs_compiler, needs_memory, effort, earlier_of_task, state) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'queued')",
      row_, pairs_++, pair.id(), reference, candidate, details, needs.compilers, needs.memory_bytes,
      earlier == 0 ? kAboveAnyEffort + effort : effort, earlier);
}

void Intake::Complete(const std::optional<std::string>& key, const std::string& digest) {
  WriteHints();
  database_.Execute("UPDATE batches SET client_key = ?, digest = ?, total = ? WHERE id = ?", key,
                    digest, pairs_, row_);
}

}  // namespace assay::store
