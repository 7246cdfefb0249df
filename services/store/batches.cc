#include "store/batches.h"

#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <limits>

#include "base/bounds.h"
#include "store/packing/packs.h"
#include "verdict/reward.h"

namespace assay::store {
namespace {

constexpr const char* kNoSuchBatch = "there is no such batch; it may have been pruned";
constexpr int kResultsAPage = 256;
constexpr int64_t kBytesUnpackedAPage = int64_t{3} << 20;
constexpr int64_t kBytesAPage = int64_t{1} << 20;
constexpr int kUsualLimit = 100;
constexpr int kHighestLimit = 1000;
// Short reads let leases and reports in between.
constexpr int kBatchesARead = 200;

constexpr int kFirstPackedVersion = 7;

const char* DetailsQuery(int64_t version) {
  if (version < 3) return "SELECT NULL FROM jobs WHERE id = ?";
  if (version < 6)
    return "SELECT details_of(entry_point, candidate_entry_point, task) FROM jobs WHERE id = ?";
  if (version < kFirstPackedVersion) return "SELECT details FROM jobs WHERE id = ?";
  return "SELECT decompressed(frame) FROM jobs JOIN sources ON sources.id = details "
         "WHERE jobs.id = ?";
}

// Serialised verdicts by their rows. It must not outlive the read that made it.
class StoredVerdicts {
 public:
  explicit StoredVerdicts(Database& database)
      : database_(database), packed_(database.SchemaVersion() >= kFirstPackedVersion) {}

  std::string At(int64_t row) {
    if (packed_) return std::string(packs_.VerdictAt(row));
    Rows plain = database_.Query("SELECT verdict FROM verdicts WHERE id = ?", row);
    if (!plain.Next()) throw ServiceError("a verdict is not in the database");
    plain_bytes_ += plain[0].getBytes();
    return plain[0].getString();
  }
  [[nodiscard]] int64_t bytes_read() const { return plain_bytes_ + packs_.bytes_read(); }

 private:
  Database& database_;
  const bool packed_;
  PackReader packs_{database_};
  int64_t plain_bytes_ = 0;
};

v1::Verdict VerdictFrom(std::string_view bytes, const v1::Settings& settings) {
  auto verdict = MessageFrom<v1::Verdict>(bytes);
  AddMissingReward(settings.policy(), verdict);
  return verdict;
}

// Earlier releases stored none.
bool HasReward(const std::string& verdict) {
  using google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(verdict.data()),
                                                static_cast<int>(verdict.size()));
  for (uint32_t tag = stream.ReadTag(); tag != 0 && WireFormatLite::SkipField(&stream, tag);
       tag = stream.ReadTag()) {
    if (WireFormatLite::GetTagFieldNumber(tag) == v1::Verdict::kRewardFieldNumber) return true;
  }
  return false;
}

// The row of the newest batch below `before` that may have all the labels, or 0.
int64_t NewestThatMayHave(Database& database, const v1::ListBatchesRequest& request,
                          int64_t before) {
  return database.Read([&] {
    int64_t newest = before - 1;
    if (database.SchemaVersion() < kFirstPackedVersion) return newest;
    for (const auto& [name, value] : request.labels()) {
      newest =
          database
              .Numbers("SELECT max(batch) FROM labels WHERE name = ? AND value = ? AND batch <= ?",
                       name, value, newest)
              .at(0);
    }
    return newest;
  });
}

// The next few below the row `before`, which moves past them.
std::vector<v1::Batch> OlderBatches(Database& database, int64_t& before, int most) {
  return database.Read([&] {
    const char* sql =
        database.SchemaVersion() < 2
            ? "SELECT id, name, created_at, settings, total, finished, '', 0 "
              "FROM batches WHERE id < ? AND total IS NOT NULL ORDER BY id DESC LIMIT ?"
            : "SELECT id, name, created_at, settings, total, finished, user, cancelled_at NOT NULL "
              "FROM batches WHERE id < ? AND total IS NOT NULL ORDER BY id DESC LIMIT ?";
    std::vector<v1::Batch> batches;
    for (Rows rows = database.Query(sql, before, most); rows.Next();) {
      before = rows[0].getInt64();
      v1::Batch& batch = batches.emplace_back();
      batch.set_batch_id(rows[1].getString());
      batch.set_created_at(rows[2].getDouble());
      *batch.mutable_settings() = MessageIn<v1::Settings>(rows[3]);
      batch.set_total(rows[4].getInt64());
      batch.set_finished(rows[5].getInt64());
      batch.set_user(rows[6].getString());
      batch.set_cancelled(rows[7].getInt() != 0);
    }
    return batches;
  });
}

bool IsAskedFor(const v1::Settings& settings, const v1::ListBatchesRequest& request) {
  const auto has = [&](const auto& label) {
    const auto found = settings.labels().find(label.first);
    return found != settings.labels().end() && found->second == label.second;
  };
  return IsAudit(settings) && std::all_of(request.labels().begin(), request.labels().end(), has);
}

}  // namespace

int64_t RowOf(Database& database, const std::string& batch_id) {
  const std::vector<int64_t> rows = database.Read([&] {
    return database.Numbers("SELECT id FROM batches WHERE name = ? AND total NOT NULL", batch_id);
  });
  if (rows.empty()) throw NotFound(kNoSuchBatch);
  return rows.front();
}

v1::Batch FindBatch(Database& database, const std::string& batch_id) {
  int64_t before = RowOf(database, batch_id) + 1;
  const std::vector<v1::Batch> found = OlderBatches(database, before, 1);
  if (found.empty() || found.front().batch_id() != batch_id) throw NotFound(kNoSuchBatch);
  return found.front();
}

v1::Pair PairOf(Database& database, int64_t job) {
  const int64_t version = database.SchemaVersion();
  Rows row = database.Query(
      version < kFirstPackedVersion
          ? "SELECT kernel_id, model.code, kernel.code FROM jobs, sources model, sources kernel "
            "WHERE jobs.id = ? AND model.id = reference AND kernel.id = candidate"
          : "SELECT kernel_id, decompressed(model.frame), decompressed(kernel.frame) "
            "FROM jobs, sources model, sources kernel "
            "WHERE jobs.id = ? AND model.id = reference AND kernel.id = candidate",
      job);
  if (!row.Next()) throw ServiceError("a job's text is not in the database");
  Rows details = database.Query(DetailsQuery(version), job);
  v1::Pair pair = details.Next() ? MessageIn<v1::Pair>(details[0]) : v1::Pair();
  pair.set_id(row[0].getString());
  pair.set_reference(row[1].getString());
  pair.set_candidate(row[2].getString());
  return pair;
}

std::optional<ResultPage> ReadResults(Database& database, const std::string& batch_id,
                                      int64_t after_cursor, Form form) {
  std::optional<ResultPage> page;
  v1::Settings settings;
  std::vector<std::string> verdicts;
  database.Read([&] {
    Rows batch = database.Query(
        "SELECT id, total, finished, settings FROM batches WHERE name = ? AND total IS NOT NULL",
        batch_id);
    if (!batch.Next()) return;
    settings = MessageIn<v1::Settings>(batch[3]);
    page = ResultPage{.total = batch[1].getInt64(), .finished = batch[2].getInt64()};
    Rows rows = database.Query(
        "SELECT verdicts.id, jobs.position FROM verdicts JOIN jobs ON jobs.id = job "
        "WHERE verdicts.batch = ? AND verdicts.id > ? ORDER BY verdicts.id LIMIT ?",
        batch[0].getInt64(), after_cursor, kResultsAPage);
    for (StoredVerdicts stored(database);
         stored.bytes_read() < kBytesUnpackedAPage && rows.Next();) {
      v1::StreamResultsResponse& result = page->results.emplace_back();
      result.set_cursor(rows[0].getInt64());
      result.set_position(rows[1].getInt64());
      verdicts.push_back(stored.At(result.cursor()));
    }
  });
  // Parsing takes longer than reading, and need not hold up a write.
  for (size_t i = 0; i < verdicts.size(); ++i) {
    v1::StreamResultsResponse& result = page->results[i];
    if (form == Form::kToSend && HasReward(verdicts[i])) {
      *v1::StreamResultsResponse::GetReflection()
           ->MutableUnknownFields(&result)
           ->AddLengthDelimited(v1::StreamResultsResponse::kVerdictFieldNumber) =
          std::move(verdicts[i]);
    } else {
      *result.mutable_verdict() = VerdictFrom(verdicts[i], settings);
    }
  }
  return page;
}

v1::GetKernelResponse ReadKernel(Database& database, const std::string& batch_id,
                                 const std::string& id) {
  return database.Read([&] {
    Rows row = database.Query(
        "SELECT jobs.id, settings, verdicts.id FROM jobs JOIN batches ON batches.id = jobs.batch "
        "LEFT JOIN verdicts ON job = jobs.id "
        "WHERE name = ? AND total IS NOT NULL AND kernel_id = ?",
        batch_id, id);
    if (!row.Next()) throw NotFound("there is no such batch, or no such id in it");
    v1::GetKernelResponse kernel;
    *kernel.mutable_pair() = PairOf(database, row[0].getInt64());
    *kernel.mutable_settings() = MessageIn<v1::Settings>(row[1]);
    if (row[2].isNull()) return kernel;
    *kernel.mutable_verdict() =
        VerdictFrom(StoredVerdicts(database).At(row[2].getInt64()), kernel.settings());
    return kernel;
  });
}

v1::ListBatchesResponse ListBatches(Database& database, const v1::ListBatchesRequest& request) {
  if (request.limit() < 0) throw InputError("the limit cannot be negative");
  const int most = request.limit() == 0 ? kUsualLimit : std::min(request.limit(), kHighestLimit);
  int64_t before = request.before_batch_id().empty() ? std::numeric_limits<int64_t>::max()
                                                     : RowOf(database, request.before_batch_id());
  v1::ListBatchesResponse page;
  for (int64_t bytes = 0;;) {
    before = NewestThatMayHave(database, request, before) + 1;
    std::vector<v1::Batch> batches = OlderBatches(database, before, std::min(most, kBatchesARead));
    if (batches.empty()) return page;
    for (v1::Batch& batch : batches) {
      if (!IsAskedFor(batch.settings(), request)) continue;
      bytes += static_cast<int64_t>(batch.ByteSizeLong());
      *page.add_batches() = std::move(batch);
      if (page.batches_size() == most || bytes >= kBytesAPage) return page;
    }
  }
}

}  // namespace assay::store
