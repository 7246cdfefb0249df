#include "coordinator/batches.h"

namespace assay::coordinator {
namespace {

constexpr int kResultsAPage = 64;
constexpr int64_t kBytesAPage = int64_t{1} << 20;

}  // namespace

std::optional<ResultPage> ReadResults(Database& database, const std::string& batch_id,
                                      int64_t after_cursor) {
  return database.Read([&]() -> std::optional<ResultPage> {
    Rows batch = database.Query(
        "SELECT id, total, finished FROM batches WHERE name = ? AND total IS NOT NULL", batch_id);
    if (!batch.Next()) return std::nullopt;
    ResultPage page{.total = batch[1].getInt64(), .finished = batch[2].getInt64()};
    Rows rows = database.Query(
        "SELECT verdicts.id, position, verdict FROM verdicts JOIN jobs ON jobs.id = job "
        "WHERE verdicts.batch = ? AND verdicts.id > ? ORDER BY verdicts.id LIMIT ?",
        batch[0].getInt64(), after_cursor, kResultsAPage);
    for (int64_t bytes = 0; bytes < kBytesAPage && rows.Next(); bytes += rows[2].getBytes()) {
      v1::StreamResultsResponse& result = page.results.emplace_back();
      result.set_cursor(rows[0].getInt64());
      result.set_position(rows[1].getInt64());
      *result.mutable_verdict() = MessageIn<v1::Verdict>(rows[2]);
    }
    return page;
  });
}

std::optional<v1::GetKernelResponse> ReadKernel(Database& database, const std::string& batch_id,
                                                const std::string& id) {
  return database.Read([&]() -> std::optional<v1::GetKernelResponse> {
    Rows row = database.Query(
        "SELECT task.code, kernel.code, settings, verdict FROM jobs "
        "JOIN batches ON batches.id = jobs.batch "
        "JOIN sources task ON task.id = reference JOIN sources kernel ON kernel.id = candidate "
        "LEFT JOIN verdicts ON job = jobs.id "
        "WHERE name = ? AND total IS NOT NULL AND kernel_id = ?",
        batch_id, id);
    if (!row.Next()) return std::nullopt;
    v1::GetKernelResponse kernel;
    kernel.mutable_pair()->set_id(id);
    kernel.mutable_pair()->set_reference(row[0].getString());
    kernel.mutable_pair()->set_candidate(row[1].getString());
    *kernel.mutable_settings() = MessageIn<v1::Settings>(row[2]);
    if (!row[3].isNull()) *kernel.mutable_verdict() = MessageIn<v1::Verdict>(row[3]);
    return kernel;
  });
}

std::vector<std::string> NewestBatches(Database& database, size_t most) {
  return database.Read([&] {
    std::vector<std::string> names;
    Rows rows = database.Query(
        "SELECT name, settings FROM batches WHERE total IS NOT NULL ORDER BY id DESC");
    while (names.size() < most && rows.Next()) {
      if (!MessageIn<v1::Settings>(rows[1]).has_replay()) names.push_back(rows[0].getString());
    }
    return names;
  });
}

}  // namespace assay::coordinator
