#include "store/schema.h"

#include <SQLiteCpp/Transaction.h>
#include <spdlog/fmt/fmt.h>
#include <sqlite3.h>

#include <array>

#include "assay/v1/audit_service.pb.h"
#include "base/errors.h"

namespace assay::store {
namespace {

constexpr int kApplicationId = 0x41535359;  // "ASSY"

// Step N takes a file from version N to N + 1. A released step is never edited.
// Times are seconds since 1970. Blobs are assay.v1 messages.
constexpr std::array kMigrations{R"sql(
CREATE TABLE batches (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  name        TEXT NOT NULL UNIQUE,  -- The id that users see.
  created_at  REAL NOT NULL,
  settings    BLOB NOT NULL,         -- Settings, with seed and time-out filled in.
  -- The next three are NULL until the whole batch has arrived.
  client_key  TEXT UNIQUE,
  digest      TEXT,                  -- Of the submission, to tell a resent one from another.
  total       INTEGER,
  finished    INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Each text once: a training batch sends one task with many candidates.
CREATE TABLE sources (
  id      INTEGER PRIMARY KEY,
  sha256  TEXT NOT NULL UNIQUE,
  code    TEXT NOT NULL
) STRICT;

CREATE TABLE jobs (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  batch      INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
  position   INTEGER NOT NULL,
  kernel_id  TEXT NOT NULL,
  reference  INTEGER REFERENCES sources,
  candidate  INTEGER REFERENCES sources,
  state      TEXT NOT NULL,          -- arriving, queued, leased or done.
  attempts   INTEGER NOT NULL DEFAULT 0,
  lease      TEXT UNIQUE,            -- Kept once done, so that a repeated report is recognised.
  worker     TEXT,
  leased_at  REAL,
  UNIQUE (batch, kernel_id)
) STRICT;
CREATE INDEX jobs_by_state ON jobs (state, id);

-- The columns are for queries, and hold the outcome under the batch's policy.
CREATE TABLE verdicts (
  id              INTEGER PRIMARY KEY AUTOINCREMENT,  -- The cursor of result streams.
  job             INTEGER NOT NULL UNIQUE REFERENCES jobs ON DELETE CASCADE,
  batch           INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
  finished_at     REAL NOT NULL,
  outcome         TEXT NOT NULL,
  loose_test      INTEGER,
  tolerance_free  INTEGER NOT NULL,
  device          TEXT NOT NULL,
  verdict         BLOB NOT NULL      -- Verdict, with every finding.
) STRICT;
CREATE INDEX verdicts_by_batch ON verdicts (batch, id);

CREATE TABLE checks (
  verdict   INTEGER NOT NULL REFERENCES verdicts ON DELETE CASCADE,
  check_id  TEXT NOT NULL,
  status    TEXT NOT NULL,
  PRIMARY KEY (verdict, check_id)
) STRICT, WITHOUT ROWID;
)sql",
                                 R"sql(
ALTER TABLE batches ADD COLUMN user TEXT NOT NULL DEFAULT '';
ALTER TABLE batches ADD COLUMN cancelled_at REAL;
CREATE INDEX unfinished_batches ON batches (id) WHERE finished < total;

-- See needs.h. Jobs are now queued as they arrive, and count once their batch has a total.
ALTER TABLE jobs ADD COLUMN needs_compiler INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN needs_memory INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN lapses INTEGER NOT NULL DEFAULT 0;
DROP INDEX jobs_by_state;
CREATE INDEX queued_jobs ON jobs (batch, needs_compiler, needs_memory, lapses, id)
  WHERE state = 'queued';
CREATE INDEX leased_jobs ON jobs (batch) WHERE state = 'leased';

-- To find the sources that a pruned batch was the last to use.
CREATE INDEX jobs_by_reference ON jobs (reference);
CREATE INDEX jobs_by_candidate ON jobs (candidate);
)sql",
                                 R"sql(
ALTER TABLE jobs ADD COLUMN entry_point TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN candidate_entry_point TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN task TEXT NOT NULL DEFAULT '';

-- See needs.h.
ALTER TABLE jobs ADD COLUMN effort INTEGER NOT NULL DEFAULT 0;
DROP INDEX queued_jobs;
CREATE INDEX queued_jobs ON jobs (batch, needs_compiler, needs_memory, lapses, effort DESC, id)
  WHERE state = 'queued';

-- See reuse.h. A verdict has a key only if it may answer for the same pair in another job.
ALTER TABLE batches ADD COLUMN seed_drawn INTEGER NOT NULL DEFAULT 0;
ALTER TABLE verdicts ADD COLUMN reuse_key TEXT;
CREATE INDEX reusable_verdicts ON verdicts (reuse_key) WHERE reuse_key IS NOT NULL;
)sql",
                                 R"sql(
-- Every check of the GDN kernels that a worker has told of. See assay.v1.GdnResult.
CREATE TABLE gdn_results (
  worker        TEXT NOT NULL,
  device_index  INTEGER NOT NULL,
  member        TEXT NOT NULL,
  finished_at   REAL NOT NULL,
  device        TEXT NOT NULL,
  back_end      TEXT NOT NULL,
  outcome       TEXT NOT NULL,
  fp16_error    REAL,
  bf16_error    REAL,
  reason        TEXT NOT NULL,
  PRIMARY KEY (worker, device_index, member, finished_at)
) STRICT, WITHOUT ROWID;

-- Running totals, so that the dashboard's figures cost the same for any number of verdicts.
CREATE TABLE outcome_counts (
  batch           INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
  outcome         TEXT NOT NULL,
  loose_accepted  INTEGER NOT NULL,
  tolerance_free  INTEGER NOT NULL,
  kernels         INTEGER NOT NULL,
  PRIMARY KEY (batch, outcome, loose_accepted, tolerance_free)
) STRICT, WITHOUT ROWID;
INSERT INTO outcome_counts
  SELECT batch, outcome, loose_test IS 1, tolerance_free, count(*)
  FROM verdicts GROUP BY 1, 2, 3, 4;
CREATE TRIGGER count_outcome AFTER INSERT ON verdicts BEGIN
  INSERT INTO outcome_counts
    VALUES (NEW.batch, NEW.outcome, NEW.loose_test IS 1, NEW.tolerance_free, 1)
    ON CONFLICT DO UPDATE SET kernels = kernels + 1;
END;

-- Of judged kernels, to which the check applied.
CREATE TABLE check_counts (
  batch     INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
  check_id  TEXT NOT NULL,
  applied   INTEGER NOT NULL,
  failed    INTEGER NOT NULL,
  PRIMARY KEY (batch, check_id)
) STRICT, WITHOUT ROWID;
INSERT INTO check_counts
  SELECT batch, check_id, count(*), sum(status = 'fail')
  FROM verdicts JOIN checks ON checks.verdict = id
  WHERE status != 'not_applicable' AND outcome NOT IN ('task_defect', 'error') GROUP BY 1, 2;
CREATE TRIGGER count_check AFTER INSERT ON checks WHEN NEW.status != 'not_applicable' BEGIN
  INSERT INTO check_counts
    SELECT batch, NEW.check_id, 1, NEW.status = 'fail' FROM verdicts
    WHERE id = NEW.verdict AND outcome NOT IN ('task_defect', 'error')
    ON CONFLICT DO UPDATE SET applied = applied + 1, failed = failed + excluded.failed;
END;

-- Throughput, which cancellations and the service's errors are no part of. Pruning leaves it.
CREATE TABLE minute_counts (minute INTEGER PRIMARY KEY, verdicts INTEGER NOT NULL) STRICT;
INSERT INTO minute_counts
  SELECT CAST(finished_at / 60 AS INTEGER), count(*)
  FROM verdicts WHERE outcome != 'error' GROUP BY 1;
CREATE TRIGGER count_minute AFTER INSERT ON verdicts WHEN NEW.outcome != 'error' BEGIN
  INSERT INTO minute_counts VALUES (CAST(NEW.finished_at / 60 AS INTEGER), 1)
    ON CONFLICT DO UPDATE SET verdicts = verdicts + 1;
END;
CREATE INDEX verdicts_by_time ON verdicts (finished_at) WHERE outcome != 'error';
)sql",
                                 R"sql(
-- How many earlier jobs of the batch have its reference. See NextJob in job_rows.h.
ALTER TABLE jobs ADD COLUMN earlier_of_task INTEGER NOT NULL DEFAULT 0;
DROP INDEX queued_jobs;
CREATE INDEX queued_jobs
  ON jobs (batch, needs_compiler, needs_memory, lapses, effort DESC, earlier_of_task, id)
  WHERE state = 'queued';
CREATE INDEX queued_jobs_by_task
  ON jobs (batch, reference, needs_compiler, needs_memory, lapses, effort DESC, id)
  WHERE state = 'queued';
)sql",
                                 R"sql(
-- The job's Pair, without its id and sources. So a new field of Pair needs no column.
ALTER TABLE jobs ADD COLUMN details BLOB NOT NULL DEFAULT x'';
UPDATE jobs SET details = details_of(entry_point, candidate_entry_point, task)
  WHERE entry_point != '' OR candidate_entry_point != '' OR task != '';
ALTER TABLE jobs DROP COLUMN entry_point;
ALTER TABLE jobs DROP COLUMN candidate_entry_point;
ALTER TABLE jobs DROP COLUMN task;
)sql"};

void DetailsOfColumns(sqlite3_context* context, int /*count*/, sqlite3_value** columns) {
  const auto text = [&](int index) {
    return std::string(reinterpret_cast<const char*>(sqlite3_value_text(columns[index])),
                       sqlite3_value_bytes(columns[index]));
  };
  v1::Pair details;
  details.set_entry_point(text(0));
  details.set_candidate_entry_point(text(1));
  details.set_task(text(2));
  const std::string bytes = details.SerializeAsString();
  sqlite3_result_blob64(context, bytes.data(), bytes.size(), SQLITE_TRANSIENT);
}

}  // namespace

void DefineFunctions(SQLite::Database& database) {
  database.createFunction("details_of", 3, /*abDeterministic=*/true, nullptr, DetailsOfColumns);
}

size_t NewestSchemaVersion() { return kMigrations.size(); }

size_t SchemaVersionOf(SQLite::Database& database) {
  const bool empty = database.execAndGet("SELECT count(*) FROM sqlite_schema").getInt() == 0;
  if (!empty && database.execAndGet("PRAGMA application_id").getInt() != kApplicationId) {
    throw InputError(database.getFilename() + " is another program's database");
  }
  const size_t version = empty ? 0 : database.execAndGet("PRAGMA user_version").getUInt();
  if (version > kMigrations.size()) {
    throw InputError(fmt::format("{} has schema version {}, and this release knows only up to {}",
                                 database.getFilename(), version, kMigrations.size()));
  }
  return version;
}

void Migrate(SQLite::Database& database) {
  SQLite::Transaction transaction(database, SQLite::TransactionBehavior::IMMEDIATE);
  const size_t version = SchemaVersionOf(database);
  if (version == kMigrations.size()) return;
  for (size_t step = version; step < kMigrations.size(); ++step)
    database.exec(kMigrations.at(step));
  database.exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId,
                            kMigrations.size()));
  transaction.commit();
}

}  // namespace assay::store
