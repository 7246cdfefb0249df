#include "coordinator/gdn_results.h"

#include "verdict/policy.h"

namespace assay::coordinator {
namespace {

void Insert(Database& database, const v1::WorkerStatus& worker, int index,
            const v1::GdnResult& result) {
  const auto error = [](bool has, double value) {
    return has ? std::optional(value) : std::nullopt;
  };
  database.Execute(
      "INSERT OR IGNORE INTO gdn_results (worker, device_index, member, finished_at, device, "
      "back_end, outcome, fp16_error, bf16_error, reason) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      worker.name(), index, result.member(), result.finished_at(), worker.devices(index).name(),
      result.back_end(), ShortName(result.outcome()),
      error(result.has_fp16_error(), result.fp16_error()),
      error(result.has_bf16_error(), result.bf16_error()), result.reason());
}

}  // namespace

void GdnResults::Store(const std::vector<v1::WorkerStatus>& workers) {
  std::set<Key> seen;
  for (const v1::WorkerStatus& worker : workers) {
    for (int index = 0; index < worker.devices_size(); ++index) {
      for (const v1::GdnResult& result : worker.devices(index).gdn_results()) {
        const Key key{worker.name(), index, result.member(), result.finished_at()};
        if (!stored_.contains(key))
          database_.Write([&] { Insert(database_, worker, index, result); });
        seen.insert(key);
      }
    }
  }
  stored_ = std::move(seen);
}

}  // namespace assay::coordinator
