#include "cli/source/source.h"

#include <absl/strings/str_join.h>
#include <spdlog/fmt/fmt.h>

#include "base/pause.h"
#include "cli/files/json_lines.h"
#include "cli/text/words.h"
#include "store/compared_side.h"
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
    : location_(std::move(location)), needs_(needs), stop_(std::move(stop)) {
  if (!location_.policy.empty()) policy_ = ReadPolicy(location_.policy);
  const std::string& batch = location_.batch;
  if (location_.IsFile()) {
    if (std::error_code error; !std::filesystem::exists(batch, error) && !error)
      throw InputError(batch + ": no such file; if it is a batch's id, add --server or --db");
    needs_.evidence |= policy_.has_value();
    file_.emplace(batch, stop_).RequireText();
  } else if (location_.server.empty()) {
    database_.emplace(location_.database, store::Database::ReadOnly());
  } else {
    client_.emplace(location_.endpoint(), stop_);
    if (!IsUtf8(batch)) throw InputError("the batch's id is not UTF-8 text");
  }
}

void Source::Read(bool wait, Results& results, const TakeVerdict& take,
                  const std::function<void()>& on_progress) {
  const auto pass_on = [&](int64_t position, v1::Verdict& verdict) {
    if (policy_) ApplyPolicy(*policy_, verdict);
    take(position, verdict);
    results.Count(verdict);
  };
  if (file_) {
    results.file = location_.batch;
    ReadVerdicts(*file_, needs_, results, pass_on);
    return on_progress();
  }
  results.batch_id = location_.batch;
  // A coordinator that was restored from a backup may send a pair's verdict again.
  std::vector<bool> seen;
  const auto keep = [&](v1::StreamResultsResponse& result) {
    const auto position = static_cast<size_t>(result.position());
    if (position >= seen.size()) seen.resize(position + 1);
    if (!seen.at(position)) pass_on(result.position(), *result.mutable_verdict());
    seen[position] = true;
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
  std::optional<v1::GetKernelResponse> kernel;
  Results results;
  Read(/*wait=*/false, results, [&](int64_t /*position*/, const v1::Verdict& verdict) {
    if (verdict.id() != id) return;
    kernel.emplace().mutable_settings()->set_seed(verdict.seed());
    kernel->mutable_settings()->set_precision(verdict.precision());
    *kernel->mutable_verdict() = verdict;
  });
  return kernel;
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
  Results results;
  std::vector<std::string> ids;
  // Complains if it is the batch that is unknown.
  Read(/*wait=*/false, results,
       [&](int64_t /*position*/, const v1::Verdict& verdict) { ids.push_back(verdict.id()); });
  std::string complaint = fmt::format("{} has no kernel {:?}", results.Origin(), id);
  if (results.CountMissing() > 0) complaint += " (" + results.Shortfall() + ")";
  if (const std::vector<std::string> near = NearMatches(id, ids); !near.empty())
    complaint += fmt::format("; did you mean {:?}?", fmt::join(near, " or "));
  throw NotFound(complaint);
}

std::optional<v1::Batch> Source::BatchWithOutlines() try {
  if (!database_ || policy_ ||
      database_->Read([&] { return database_->SchemaVersion(); }) < store::kFirstOutlinedVersion)
    return std::nullopt;
  const v1::Batch batch = FindBatch(*database_, location_.batch);
  return batch.finished() == batch.total() ? std::optional(batch) : std::nullopt;
} catch (const NotFound&) {
  return std::nullopt;  // Read's complaint names the batches that there are.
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

v1::Batch Source::Newest(const Labels& labels) {
  std::optional<v1::Batch> newest;
  ForEachBatch(labels, "", [&](const v1::Batch& batch) {
    newest = batch;
    return false;
  });
  if (newest) return *newest;
  if (labels.empty()) throw NotFound(location_.server + location_.database + " has no batches");
  throw NotFound("no batch has the labels " + DescribeLabels(labels));
}

std::string DescribeLabels(const Labels& labels) {
  return absl::StrJoin(labels, " ", absl::PairFormatter("="));
}

}  // namespace assay::cli
