#include "coordinator/batches.h"

#include <spdlog/spdlog.h>

#include "common/bounds.h"
#include "common/tokens.h"

namespace assay::coordinator {
namespace {

constexpr size_t kBatchNameBytes = 8;
constexpr int kResultsAPage = 64;

}  // namespace

Submission::Submission(Database& database, const v1::SubmitBatchRequest::Header& header, double now)
    : database_(database),
      key_(header.key()),
      name_(RandomToken(kBatchNameBytes)),
      digest_(Digest(header.settings().SerializeAsString())) {
  RequireWithinBounds(header);
  v1::Settings settings = header.settings();
  if (!settings.has_seed()) settings.set_seed(RandomSeed());
  if (settings.timeout_seconds() == 0) settings.set_timeout_seconds(kDefaultTimeoutSeconds);
  database_.Write([&] {
    database_.Execute("INSERT INTO batches (name, created_at, settings) VALUES (?, ?, ?)", name_,
                      now, settings);
    batch_ = database_.LastRowId();
  });
}

Submission::~Submission() {
  if (queued_) return;
  try {
    database_.Write([&] { database_.Execute("DELETE FROM batches WHERE id = ?", batch_); });
  } catch (const std::exception& error) {
    spdlog::warn("an abandoned submission stays until the next start: {}", error.what());
  }
}

int64_t Submission::StoreSource(const std::string& code) {
  const std::string sha256 = Digest(code);
  digest_ = Digest(digest_ + sha256);
  SQLite::Statement known = database_.Query("SELECT id FROM sources WHERE sha256 = ?", sha256);
  if (known.executeStep()) return known.getColumn(0).getInt64();
  database_.Execute("INSERT INTO sources (sha256, code) VALUES (?, ?)", sha256, code);
  return database_.LastRowId();
}

void Submission::Add(const v1::SubmitBatchRequest::Chunk& chunk) {
  database_.Write([&] {
    for (const v1::Pair& pair : chunk.pairs()) {
      try {
        RequireWithinBounds(pair);
      } catch (const InputError& error) {
        throw InputError(fmt::format("pair {}: {}", total_ + 1, error.what()));
      }
      SQLite::Statement earlier = database_.Query(
          "SELECT position FROM jobs WHERE batch = ? AND kernel_id = ?", batch_, pair.id());
      if (earlier.executeStep()) {
        throw InputError(fmt::format("pairs {} and {} have the same id, \"{}\"",
                                     earlier.getColumn(0).getInt64() + 1, total_ + 1, pair.id()));
      }
      digest_ = Digest(digest_ + pair.id());
      const int64_t reference = StoreSource(pair.reference());
      const int64_t candidate = StoreSource(pair.candidate());
      database_.Execute(
          "INSERT INTO jobs (batch, position, kernel_id, reference, candidate, state) "
          "VALUES (?, ?, ?, ?, ?, 'arriving')",
          batch_, total_++, pair.id(), reference, candidate);
    }
  });
}

v1::SubmitBatchResponse Submission::Finish() {
  if (total_ == 0) throw InputError("the batch has no pairs");
  v1::SubmitBatchResponse response;
  response.set_total(total_);
  response.set_batch_id(name_);
  const auto key = key_.empty() ? std::nullopt : std::optional(key_);
  database_.Write([&] {
    SQLite::Statement earlier =
        database_.Query("SELECT name, digest FROM batches WHERE client_key = ?", key);
    if (earlier.executeStep()) {
      response.set_batch_id(earlier.getColumn(0).getString());
      if (earlier.getColumn(1).getString() == digest_) return;
      throw KeyTaken("the key was used for batch " + response.batch_id() +
                     ", which has other pairs or settings");
    }
    database_.Execute("UPDATE batches SET client_key = ?, digest = ?, total = ? WHERE id = ?", key,
                      digest_, total_, batch_);
    database_.Execute("UPDATE jobs SET state = 'queued' WHERE batch = ?", batch_);
  });
  queued_ = response.batch_id() == name_;
  return response;
}

void DiscardUnfinishedSubmissions(Database& database) {
  database.Write([&] { database.Execute("DELETE FROM batches WHERE total IS NULL"); });
}

std::optional<ResultPage> ReadResults(Database& database, const std::string& batch_id,
                                      int64_t after_cursor) {
  return database.Read([&]() -> std::optional<ResultPage> {
    SQLite::Statement batch = database.Query(
        "SELECT id, total, finished FROM batches WHERE name = ? AND total IS NOT NULL", batch_id);
    if (!batch.executeStep()) return std::nullopt;
    ResultPage page{.total = batch.getColumn(1).getInt64(),
                    .finished = batch.getColumn(2).getInt64()};
    SQLite::Statement rows = database.Query(
        "SELECT verdicts.id, position, verdict FROM verdicts JOIN jobs ON jobs.id = job "
        "WHERE verdicts.batch = ? AND verdicts.id > ? ORDER BY verdicts.id LIMIT ?",
        batch.getColumn(0).getInt64(), after_cursor, kResultsAPage);
    while (rows.executeStep()) {
      v1::StreamResultsResponse& result = page.results.emplace_back();
      result.set_cursor(rows.getColumn(0).getInt64());
      result.set_position(rows.getColumn(1).getInt64());
      *result.mutable_verdict() = MessageIn<v1::Verdict>(rows.getColumn(2));
    }
    return page;
  });
}

std::optional<v1::GetKernelResponse> ReadKernel(Database& database, const std::string& batch_id,
                                                const std::string& id) {
  return database.Read([&]() -> std::optional<v1::GetKernelResponse> {
    SQLite::Statement row = database.Query(
        "SELECT task.code, kernel.code, settings, verdict FROM jobs "
        "JOIN batches ON batches.id = jobs.batch "
        "JOIN sources task ON task.id = reference JOIN sources kernel ON kernel.id = candidate "
        "LEFT JOIN verdicts ON job = jobs.id "
        "WHERE name = ? AND total IS NOT NULL AND kernel_id = ?",
        batch_id, id);
    if (!row.executeStep()) return std::nullopt;
    v1::GetKernelResponse kernel;
    kernel.mutable_pair()->set_id(id);
    kernel.mutable_pair()->set_reference(row.getColumn(0).getString());
    kernel.mutable_pair()->set_candidate(row.getColumn(1).getString());
    *kernel.mutable_settings() = MessageIn<v1::Settings>(row.getColumn(2));
    if (!row.isColumnNull(3)) *kernel.mutable_verdict() = MessageIn<v1::Verdict>(row.getColumn(3));
    return kernel;
  });
}

std::vector<std::string> NewestBatches(Database& database, size_t most) {
  return database.Read([&] {
    std::vector<std::string> names;
    SQLite::Statement rows = database.Query(
        "SELECT name, settings FROM batches WHERE total IS NOT NULL ORDER BY id DESC");
    while (names.size() < most && rows.executeStep()) {
      if (!MessageIn<v1::Settings>(rows.getColumn(1)).has_replay())
        names.push_back(rows.getColumn(0).getString());
    }
    return names;
  });
}

}  // namespace assay::coordinator
