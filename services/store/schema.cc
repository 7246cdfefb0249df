#include "store/schema.h"

#include <SQLiteCpp/Transaction.h>
#include <spdlog/fmt/fmt.h>

#include <array>
#include <span>

#include "base/errors.h"
#include "store/packing/conversion.h"

namespace assay::store {
namespace {

constexpr int kApplicationId = 0x41535359;  // "ASSY"

struct Step {
  const char* sql;
  // What SQL cannot do, and the SQL that must follow it.
  void (*convert)(SQLite::Database&) = nullptr;
  const char* rest = "";
};

// Step N takes a file from version N to N + 1. A released step is never edited.
// Times are seconds since 1970. Blobs are assay.v1 messages.
constexpr auto kMigrations = std::to_array<Step>({{R"sql(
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
)sql"},
                                                  {R"sql(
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
)sql"},
                                                  {R"sql(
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
)sql"},
                                                  {R"sql(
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
)sql"},
                                                  {R"sql(
-- How many earlier jobs of the batch have its reference. See NextJob in job_rows.h.
ALTER TABLE jobs ADD COLUMN earlier_of_task INTEGER NOT NULL DEFAULT 0;
DROP INDEX queued_jobs;
CREATE INDEX queued_jobs
  ON jobs (batch, needs_compiler, needs_memory, lapses, effort DESC, earlier_of_task, id)
  WHERE state = 'queued';
CREATE INDEX queued_jobs_by_task
  ON jobs (batch, reference, needs_compiler, needs_memory, lapses, effort DESC, id)
  WHERE state = 'queued';
)sql"},
                                                  {R"sql(
-- The job's Pair, without its id and sources. So a new field of Pair needs no column.
ALTER TABLE jobs ADD COLUMN details BLOB NOT NULL DEFAULT x'';
UPDATE jobs SET details = details_of(entry_point, candidate_entry_point, task)
  WHERE entry_point != '' OR candidate_entry_point != '' OR task != '';
ALTER TABLE jobs DROP COLUMN entry_point;
ALTER TABLE jobs DROP COLUMN candidate_entry_point;
ALTER TABLE jobs DROP COLUMN task;
)sql"},
                                                  {R"sql(
DROP TRIGGER count_outcome;
DROP TRIGGER count_minute;
DROP TABLE checks;
DROP TABLE outcome_counts;
ALTER TABLE verdicts RENAME TO old_verdicts;
ALTER TABLE jobs RENAME TO old_jobs;
ALTER TABLE sources RENAME TO old_sources;

-- Each reference, candidate and pair's details once.
CREATE TABLE sources (
  id      INTEGER PRIMARY KEY,
  sha256  BLOB NOT NULL UNIQUE,
  frame   BLOB NOT NULL              -- Zstandard.
) STRICT;
INSERT INTO sources SELECT id, from_hex(sha256), compressed(code) FROM old_sources;
INSERT OR IGNORE INTO sources (sha256, frame)
  SELECT digest_of(details), compressed(details) FROM old_jobs WHERE details != x'';

CREATE TABLE jobs (
  id               INTEGER PRIMARY KEY,
  batch            INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
  position         INTEGER NOT NULL,
  kernel_id        TEXT NOT NULL,
  reference        INTEGER REFERENCES sources,
  candidate        INTEGER REFERENCES sources,
  details          INTEGER REFERENCES sources,  -- The rest of its Pair, if there is any.
  state            TEXT NOT NULL,               -- queued, leased or done.
  attempts         INTEGER NOT NULL DEFAULT 0,
  lease            TEXT,                        -- Kept once done, to recognise a repeated report.
  worker           TEXT,
  leased_at        REAL,
  -- What orders the queue. See Needs and NextJob in jobs.h.
  needs_compiler   INTEGER NOT NULL,
  needs_memory     INTEGER NOT NULL,
  lapses           INTEGER NOT NULL DEFAULT 0,
  effort           INTEGER NOT NULL,
  earlier_of_task  INTEGER NOT NULL,
  UNIQUE (batch, kernel_id)
) STRICT;
INSERT INTO jobs
  SELECT id, batch, position, kernel_id, reference, candidate,
         (SELECT id FROM sources WHERE sha256 = digest_of(nullif(details, x''))), state, attempts,
         lease, worker, leased_at, needs_compiler, needs_memory, lapses, effort, earlier_of_task
  FROM old_jobs;

-- What lists and rates need, under the batch's policy. The verdicts themselves are in `packs`.
CREATE TABLE verdicts (
  id              INTEGER PRIMARY KEY,  -- The cursor of result streams.
  job             INTEGER NOT NULL UNIQUE REFERENCES jobs ON DELETE CASCADE,
  batch           INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
  position        INTEGER NOT NULL,
  finished_at     REAL NOT NULL,
  outcome         TEXT NOT NULL,
  loose_test      INTEGER,
  tolerance_free  INTEGER NOT NULL,
  reward          REAL,
  decoy           INTEGER NOT NULL,     -- It fails for having no kernel of its own, or a decoy.
  failed_checks   TEXT NOT NULL,        -- The ids of those whose status is fail, between spaces.
  device          TEXT NOT NULL,
  task            TEXT NOT NULL,
  reason          TEXT NOT NULL,        -- Up to 160 characters of it.
  reuse_key       BLOB                  -- See reuse.h.
) STRICT;

-- See packs.h.
CREATE TABLE packs (
  last   INTEGER PRIMARY KEY,           -- The id of its last verdict.
  frame  BLOB NOT NULL                  -- Zstandard.
) STRICT;

-- Those in the settings of each batch that is an audit.
CREATE TABLE labels (
  batch  INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
  name   TEXT NOT NULL,
  value  TEXT NOT NULL,
  PRIMARY KEY (batch, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX batches_by_label ON labels (name, value, batch);

CREATE TABLE outcome_counts (
  batch           INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
  outcome         TEXT NOT NULL,
  loose_accepted  INTEGER NOT NULL,
  tolerance_free  INTEGER NOT NULL,
  device          TEXT NOT NULL,
  kernels         INTEGER NOT NULL,
  decoys          INTEGER NOT NULL,
  rewarded        INTEGER NOT NULL,     -- How many have a reward.
  reward_sum      REAL NOT NULL,
  PRIMARY KEY (batch, outcome, loose_accepted, tolerance_free, device)
) STRICT, WITHOUT ROWID;
CREATE TRIGGER count_outcome AFTER INSERT ON verdicts BEGIN
  INSERT INTO outcome_counts
    VALUES (NEW.batch, NEW.outcome, NEW.loose_test IS 1, NEW.tolerance_free, NEW.device,
            1, NEW.decoy, NEW.reward NOT NULL, coalesce(NEW.reward, 0))
    ON CONFLICT DO UPDATE SET kernels = kernels + 1, decoys = decoys + excluded.decoys,
      rewarded = rewarded + excluded.rewarded, reward_sum = reward_sum + excluded.reward_sum;
END;
)sql",
                                                   FillFromMessages, R"sql(
DROP TABLE old_verdicts;
DROP TABLE old_jobs;
DROP TABLE old_sources;

CREATE INDEX queued_jobs
  ON jobs (batch, needs_compiler, needs_memory, lapses, effort DESC, earlier_of_task, id)
  WHERE state = 'queued';
CREATE INDEX queued_jobs_by_task
  ON jobs (batch, reference, needs_compiler, needs_memory, lapses, effort DESC, id)
  WHERE state = 'queued';
CREATE INDEX leased_jobs ON jobs (batch) WHERE state = 'leased';
CREATE INDEX jobs_by_reference ON jobs (reference);
CREATE INDEX jobs_by_candidate ON jobs (candidate);
CREATE INDEX jobs_by_details ON jobs (details) WHERE details NOT NULL;

CREATE INDEX verdicts_by_batch ON verdicts (batch, id);
CREATE INDEX verdicts_by_time ON verdicts (finished_at) WHERE outcome != 'error';
CREATE INDEX reusable_verdicts ON verdicts (reuse_key) WHERE reuse_key NOT NULL;
CREATE TRIGGER count_minute AFTER INSERT ON verdicts WHEN NEW.outcome != 'error' BEGIN
  INSERT INTO minute_counts VALUES (CAST(NEW.finished_at / 60 AS INTEGER), 1)
    ON CONFLICT DO UPDATE SET verdicts = verdicts + 1;
END;
)sql"},
                                                  {R"sql(
-- See outlines.h.
CREATE TABLE outlines (
  batch  INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
  part   INTEGER NOT NULL,
  last   INTEGER NOT NULL,              -- The id of its last verdict.
  frame  BLOB NOT NULL,                 -- Zstandard.
  UNIQUE (batch, part, last)
) STRICT;

-- Those of an unfinished batch that are not merged yet.
CREATE TABLE new_outlines (
  batch     INTEGER NOT NULL,
  last      INTEGER NOT NULL,
  listed    BLOB NOT NULL,
  compared  BLOB NOT NULL,
  UNIQUE (batch, last)
) STRICT;
)sql",
                                                   FillOutlines},
                                                  {R"sql(
CREATE TABLE new_sources (
  id      INTEGER PRIMARY KEY,
  sha256  BLOB NOT NULL,
  frame   BLOB NOT NULL              -- Zstandard.
) STRICT;
INSERT INTO new_sources SELECT * FROM sources;

-- Finds a text that is stored already. Unlike an index, it can be pruned in its own order, which
-- writes each page once. So an entry may outlast its source, and is only a hint.
CREATE TABLE source_hints (
  start   BLOB PRIMARY KEY,          -- The first 8 bytes of its sha256.
  source  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT OR IGNORE INTO source_hints SELECT substr(sha256, 1, 8), id FROM sources ORDER BY sha256;

DROP TABLE sources;
ALTER TABLE new_sources RENAME TO sources;
)sql"}});

}  // namespace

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

void Migrate(SQLite::Database& database, size_t to_version) {
  SQLite::Transaction transaction(database, SQLite::TransactionBehavior::IMMEDIATE);
  const size_t version = SchemaVersionOf(database);
  if (version >= to_version) return;
  for (const Step& step : std::span(kMigrations).subspan(version, to_version - version)) {
    database.exec(step.sql);
    if (step.convert != nullptr) step.convert(database);
    database.exec(step.rest);
  }
  database.exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId,
                            to_version));
  transaction.commit();
}

}  // namespace assay::store
