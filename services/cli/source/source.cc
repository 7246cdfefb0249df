#include "cli/source/source.h"

#include <spdlog/fmt/fmt.h>

#include "base/pause.h"
#include "cli/files/json_lines.h"
#include "cli/text/words.h"
#include "verdict/policy.h"

namespace assay::cli {
namespace {

constexpr int kBatchesNamed = 5;
constexpr double kPollSeconds = 0.5;

// The ids of the newest audits, newest first. There is at least one.
std::vector<std::string> NewestIn(store::Database& database, const Location& location, int most) {
  v1::ListBatchesRequest request;
  request.set_limit(most);
  const v1::ListBatchesResponse page = ListBatches(database, request);
  if (page.batches().empty()) throw NotFound(location.database + " has no batches");
  std::vector<std::string> ids(page.batches_size());
  std::ranges::transform(page.batches(), ids.begin(), &v1::Batch::batch_id);
  return ids;
}

}  // namespace

Source::Source(Location location, Needs needs, std::stop_token stop)
    : location_(std::move(location)), stop_(std::move(stop)) {
  if (!location_.policy.empty()) policy_ = ReadPolicy(location_.policy);
  std::string& batch = location_.batch;
  if (location_.IsFile()) {
    if (std::error_code error; !std::filesystem::exists(batch, error) && !error)
      throw InputError(batch + ": no such file; if it is a batch's id, add --server or --db");
    needs.evidence |= policy_.has_value();
    file_ = ReadVerdicts(batch, needs, stop_);
  } else if (location_.server.empty()) {
    database_.emplace(location_.database, store::Database::ReadOnly());
    if (batch == "latest") batch = NewestIn(*database_, location_, 1).front();
  } else {
    client_.emplace(location_.endpoint(), stop_);
    if (!IsUtf8(batch)) throw InputError("the batch's id is not UTF-8 text");
  }
}

void Source::Read(bool wait, Results& results, const std::function<void()>& on_progress) {
  if (location_.IsFile()) {
    results = file_;
    for (auto& entry : results.by_position) {
      if (policy_) ApplyPolicy(*policy_, entry.second);
    }
    return on_progress();
  }
  results.batch_id = location_.batch;
  const auto keep = [&](v1::StreamResultsResponse& result) {
    v1::Verdict& kept = results.by_position[result.position()] =
        std::move(*result.mutable_verdict());
    if (policy_) ApplyPolicy(*policy_, kept);
  };
  if (client_) {
    return client_->Fetch(location_.batch, wait, [&](v1::StreamResultsResponse& message) {
      results.total = message.total();
      if (message.has_verdict()) keep(message);
      on_progress();
    });
  }
  for (int64_t cursor = 0;;) {
    store::ResultPage page = PageAfter(cursor);
    results.total = page.total;
    std::ranges::for_each(page.results, keep);
    on_progress();
    if (!page.results.empty()) {
      cursor = page.results.back().cursor();
    } else if (wait && page.finished < page.total) {
      Pause(stop_, kPollSeconds);
    } else {
      return;
    }
    if (stop_.stop_requested()) throw ServiceError("stopped while reading " + location_.database);
  }
}

Results Source::ReadAll(bool wait) {
  Results results;
  Read(wait, results, [] {});
  return results;
}

store::ResultPage Source::PageAfter(int64_t cursor) {
  if (auto page = ReadResults(*database_, location_.batch, cursor)) return std::move(*page);
  throw NotFound(fmt::format("{} has no batch {:?}; the newest are {} (or say latest)",
                             location_.database, location_.batch,
                             fmt::join(NewestIn(*database_, location_, kBatchesNamed), ", ")));
}

std::optional<v1::GetKernelResponse> Source::Find(const std::string& id) try {
  if (database_) return ReadKernel(*database_, location_.batch, id);
  if (client_) {
    v1::GetKernelRequest request;
    request.set_batch_id(location_.batch);
    request.set_id(id);
    return client_->Call(&Client::Stub::GetKernel, request);
  }
  for (const auto& [position, verdict] : file_.by_position) {
    if (verdict.id() != id) continue;
    v1::GetKernelResponse kernel;
    kernel.mutable_settings()->set_seed(verdict.seed());
    kernel.mutable_settings()->set_precision(verdict.precision());
    *kernel.mutable_verdict() = verdict;
    return kernel;
  }
  return std::nullopt;
} catch (const NotFound&) {
  return std::nullopt;
}

v1::GetKernelResponse Source::Kernel(const std::string& id) {
  if (!IsUtf8(id)) throw InputError("the id is not UTF-8 text");
  if (std::optional<v1::GetKernelResponse> kernel = Find(id)) {
    if (!kernel->has_verdict()) return std::move(*kernel);
    if (!kernel->verdict().reused_from().empty())
      kernel->mutable_settings()->set_seed(kernel->verdict().seed());
    // A database may hold verdicts without policy and feedback.
    if (!location_.IsFile() && !kernel->verdict().has_policy())
      ApplyPolicy(kernel->settings().policy(), *kernel->mutable_verdict());
    if (policy_) ApplyPolicy(*policy_, *kernel->mutable_verdict());
    return std::move(*kernel);
  }
  const Results results = ReadAll();  // Complains if it is the batch that is unknown.
  std::vector<std::string> ids;
  ids.reserve(results.by_position.size());
  for (const auto& entry : results.by_position) ids.push_back(entry.second.id());
  std::string complaint = fmt::format("{} has no kernel {:?}", results.Origin(), id);
  if (results.CountMissing() > 0) complaint += " (" + results.Shortfall() + ")";
  if (const std::vector<std::string> near = NearMatches(id, ids); !near.empty())
    complaint += fmt::format("; did you mean {:?}?", fmt::join(near, " or "));
  throw NotFound(complaint);
}

void Source::ForEachBatch(const Labels& labels, const std::string& before,
                          const std::function<bool(const v1::Batch&)>& take) {
  v1::ListBatchesRequest request;
  request.mutable_labels()->insert(labels.begin(), labels.end());
  request.set_before_batch_id(before);
  for (;;) {
    const v1::ListBatchesResponse page = client_
                                             ? client_->Call(&Client::Stub::ListBatches, request)
                                             : ListBatches(*database_, request);
    if (page.batches().empty()) return;
    for (const v1::Batch& batch : page.batches()) {
      if (!take(batch)) return;
      request.set_before_batch_id(batch.batch_id());
    }
  }
}

}  // namespace assay::cli
