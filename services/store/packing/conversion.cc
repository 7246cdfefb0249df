#include "store/packing/conversion.h"

#include <SQLiteCpp/VariadicBind.h>
#include <sqlite3.h>

#include <charconv>

#include "base/bounds.h"
#include "base/files/compression.h"
#include "base/tokens.h"
#include "store/packing/columns.h"
#include "store/packing/outlines.h"
#include "store/packing/packs.h"
#include "verdict/reward.h"

namespace assay::store {
namespace {

using Arguments = std::vector<std::string_view>;
using SqlFunction = std::string (*)(const Arguments&);

// A NULL among the arguments gives NULL.
template <SqlFunction kFunction>
void CallFromSql(sqlite3_context* context, int count, sqlite3_value** values) try {
  Arguments arguments;
  for (int i = 0; i < count; ++i) {
    if (sqlite3_value_type(values[i]) == SQLITE_NULL) return;
    const auto* bytes = static_cast<const char*>(sqlite3_value_blob(values[i]));
    arguments.emplace_back(bytes, sqlite3_value_bytes(values[i]));
  }
  const std::string result = kFunction(arguments);
  sqlite3_result_blob64(context, result.data(), result.size(), SQLITE_TRANSIENT);
} catch (const std::exception& error) {
  sqlite3_result_error(context, error.what(), -1);
}

std::string SqlCompressed(const Arguments& bytes) { return Compressed(bytes[0]); }
std::string SqlDecompressed(const Arguments& frame) { return Decompressed(frame[0]); }

std::string SqlFromHex(const Arguments& text) {
  std::string bytes;
  for (std::string_view rest = text[0]; rest.size() >= 2; rest.remove_prefix(2)) {
    uint8_t byte = 0;
    std::from_chars(rest.data(), rest.data() + 2, byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::string SqlDigestOf(const Arguments& bytes) { return SqlFromHex({Digest(bytes[0])}); }

std::string SqlDetailsOf(const Arguments& columns) {
  v1::Pair details;
  details.set_entry_point(std::string(columns[0]));
  details.set_candidate_entry_point(std::string(columns[1]));
  details.set_task(std::string(columns[2]));
  return details.SerializeAsString();
}

void RunOnce(SQLite::Statement& statement) {
  statement.exec();
  statement.reset();
}

void FillLabels(SQLite::Database& database) {
  SQLite::Statement insert(database, "INSERT INTO labels (batch, name, value) VALUES (?, ?, ?)");
  for (SQLite::Statement batch(database, "SELECT id, settings FROM batches");
       batch.executeStep();) {
    const auto settings = MessageIn<v1::Settings>(batch.getColumn(1));
    if (!IsAudit(settings)) continue;
    insert.bind(1, batch.getColumn(0).getInt64());
    for (const auto& [name, value] : settings.labels()) {
      insert.bind(2, name);
      insert.bind(3, value);
      RunOnce(insert);
    }
  }
}

void FillVerdicts(SQLite::Database& database) {
  SQLite::Statement insert_pack(database, "INSERT INTO packs VALUES (?, ?)");
  PackWriter packs([&](int64_t last_row, const std::string& frame) {
    insert_pack.bind(1, last_row);
    insert_pack.bind(2, frame.data(), static_cast<int>(frame.size()));
    RunOnce(insert_pack);
  });
  SQLite::Statement insert(
      database,
      "INSERT INTO verdicts SELECT old.id, job, old.batch, position, finished_at, outcome, "
      "loose_test, tolerance_free, ?, ?, ?, device, ?, ?, from_hex(substr(reuse_key, 1, 44)) "
      "FROM old_verdicts old JOIN jobs ON jobs.id = job WHERE old.id = ?");
  SQLite::Statement old(database,
                        "SELECT old.id, verdict, settings FROM old_verdicts old "
                        "CROSS JOIN batches ON batches.id = batch ORDER BY old.id");
  while (old.executeStep()) {
    const int64_t row = old.getColumn(0).getInt64();
    const std::string bytes = old.getColumn(1).getString();
    packs.Add(row, bytes);
    // One that is damaged is kept as it is, and must not hold back the rest.
    v1::Verdict verdict;
    if (!verdict.ParseFromString(bytes)) verdict.Clear();
    *verdict.mutable_policy() = MessageIn<v1::Settings>(old.getColumn(2)).policy();
    AddMissingReward(verdict.policy(), verdict);
    const VerdictColumns columns(verdict);
    columns.reward ? insert.bind(1, *columns.reward) : insert.bind(1);
    insert.bind(2, columns.decoy);
    insert.bind(3, columns.failed_checks);
    insert.bind(4, verdict.task());
    insert.bind(5, columns.reason);
    insert.bind(6, row);
    RunOnce(insert);
  }
  packs.Flush();
}

// What is left of a verdict whose pack is damaged.
v1::Verdict FromColumns(SQLite::Database& database, int64_t id) {
  SQLite::Statement row(database,
                        "SELECT kernel_id, task, reason, 'OUTCOME_' || upper(outcome), reward "
                        "FROM verdicts JOIN jobs ON jobs.id = job WHERE verdicts.id = ?");
  row.bind(1, id);
  row.executeStep();
  v1::Verdict verdict;
  verdict.set_id(row.getColumn(0).getString());
  verdict.set_task(row.getColumn(1).getString());
  verdict.set_reason(row.getColumn(2).getString());
  v1::Outcome outcome = v1::OUTCOME_ERROR;
  v1::Outcome_Parse(row.getColumn(3).getString(), &outcome);
  verdict.set_outcome(outcome);
  if (!row.getColumn(4).isNull()) verdict.set_reward(row.getColumn(4).getDouble());
  return verdict;
}

}  // namespace

void DefineFunctions(SQLite::Database& database) {
  const auto define = [&](const char* name, int arguments, auto function) {
    database.createFunction(name, arguments, /*abDeterministic=*/true, nullptr, function);
  };
  define("compressed", 1, CallFromSql<SqlCompressed>);
  define("decompressed", 1, CallFromSql<SqlDecompressed>);
  define("digest_of", 1, CallFromSql<SqlDigestOf>);
  define("from_hex", 1, CallFromSql<SqlFromHex>);
  define("details_of", 3, CallFromSql<SqlDetailsOf>);
}

void FillFromMessages(SQLite::Database& database) {
  FillLabels(database);
  FillVerdicts(database);
}

void FillOutlines(SQLite::Database& database) {
  // It bounds the memory. A batch that ran beside more others only gets smaller frames.
  constexpr size_t kMostWriters = 32;
  SQLite::Statement insert(database, "INSERT INTO outlines VALUES (?, ?, ?, ?)");
  std::map<int64_t, OutlineWriter> writers;
  const auto flush = [&] {
    for (auto& entry : std::exchange(writers, {})) entry.second.Flush();
  };
  const auto writer_of = [&](int64_t batch) -> OutlineWriter& {
    if (writers.size() == kMostWriters && !writers.contains(batch)) flush();
    const auto store = [&insert, batch](int64_t last_row, const Outline& entries) {
      for (const OutlinePart part : {kListed, kCompared}) {
        const std::string frame = Compressed(entries.at(part));
        SQLite::bind(insert, batch, static_cast<int>(part), last_row);
        insert.bind(4, frame.data(), static_cast<int>(frame.size()));
        RunOnce(insert);
      }
    };
    return writers.try_emplace(batch, store).first->second;
  };
  SQLite::Statement row(database,
                        "SELECT verdicts.id, batch, position, settings, "
                        "(SELECT min(last) FROM packs WHERE last >= verdicts.id) "
                        "FROM verdicts CROSS JOIN batches ON batches.id = batch ORDER BY 1");
  SQLite::Statement frame(database, "SELECT frame FROM packs WHERE last = ?");
  std::string pack;
  std::map<int64_t, std::string_view> entries;
  for (int64_t open = 0; row.executeStep();) {
    const int64_t id = row.getColumn(0).getInt64();
    v1::Verdict verdict;
    try {
      if (const int64_t last = row.getColumn(4).getInt64(); std::exchange(open, last) != last) {
        entries.clear();
        frame.reset();
        frame.bind(1, last);
        pack = frame.executeStep() ? Decompressed(BytesIn(frame.getColumn(0))) : "";
        entries = EntriesOf(pack);
      }
      verdict = MessageFrom<v1::Verdict>(entries[id]);
    } catch (const ServiceError&) {
      // One that is damaged must not hold back the rest.
    }
    if (verdict.outcome() == v1::OUTCOME_UNSPECIFIED) verdict = FromColumns(database, id);
    if (!verdict.has_policy())
      *verdict.mutable_policy() = MessageIn<v1::Settings>(row.getColumn(3)).policy();
    AddMissingReward(verdict.policy(), verdict);
    writer_of(row.getColumn(1).getInt64())
        .Add(id, row.getColumn(2).getInt64(), OutlineOf(verdict, VerdictColumns(verdict)));
  }
  flush();
}

}  // namespace assay::store
