#include "cli/source/source.h"

#include <spdlog/fmt/fmt.h>

#include "base/pause.h"
#include "cli/files/json_lines.h"
#include "cli/source/client.h"
#include "cli/text/words.h"
#include "store/batches.h"
#include "verdict/policy.h"

namespace assay::cli {
namespace {

constexpr size_t kBatchesNamed = 5;
constexpr double kPollSeconds = 0.5;

class ServerSource : public Source {
 public:
  ServerSource(const Location& location, const std::stop_token& stop)
      : Source(location), client_(location.endpoint(), stop) {
    if (!IsUtf8(location.batch)) throw InputError("the batch's id is not UTF-8 text");
  }

  void Read(bool wait, Results& results, const std::function<void()>& on_progress) override {
    results.batch_id = location_.batch;
    client_.Fetch(location_.batch, wait, [&](v1::StreamResultsResponse& message) {
      results.total = message.total();
      if (message.has_verdict())
        Redecide(results.by_position[message.position()] = std::move(*message.mutable_verdict()));
      on_progress();
    });
  }

 private:
  std::optional<v1::GetKernelResponse> Find(const std::string& id) override {
    return client_.GetKernel(location_.batch, id);
  }

  Client client_;
};

class DatabaseSource : public Source {
 public:
  DatabaseSource(const Location& location, std::stop_token stop)
      : Source(location),
        database_(location.database, store::Database::ReadOnly()),
        stop_(std::move(stop)) {
    if (location_.batch != "latest") return;
    const std::vector<std::string> newest = NewestBatches(database_, 1);
    if (newest.empty()) throw NotFound(location_.database + " has no batches");
    location_.batch = newest.front();
  }

  void Read(bool wait, Results& results, const std::function<void()>& on_progress) override {
    results.batch_id = location_.batch;
    for (int64_t cursor = 0;;) {
      store::ResultPage page = PageAfter(cursor);
      results.total = page.total;
      for (v1::StreamResultsResponse& result : page.results) {
        Redecide(results.by_position[result.position()] = std::move(*result.mutable_verdict()));
        cursor = result.cursor();
      }
      on_progress();
      const bool caught_up = page.results.empty();
      if (caught_up && (!wait || page.finished == page.total)) return;
      if (caught_up) Pause(stop_, kPollSeconds);
      if (stop_.stop_requested()) throw ServiceError("stopped while reading " + location_.database);
    }
  }

 private:
  store::ResultPage PageAfter(int64_t cursor) {
    if (auto page = ReadResults(database_, location_.batch, cursor)) return std::move(*page);
    const std::vector<std::string> newest = NewestBatches(database_, kBatchesNamed);
    if (newest.empty()) throw NotFound(location_.database + " has no batches");
    throw NotFound(fmt::format("{} has no batch {:?}; the newest are {} (or say latest)",
                               location_.database, location_.batch, fmt::join(newest, ", ")));
  }

  std::optional<v1::GetKernelResponse> Find(const std::string& id) override {
    return ReadKernel(database_, location_.batch, id);
  }

  store::Database database_;
  std::stop_token stop_;
};

class FileSource : public Source {
 public:
  FileSource(const Location& location, Needs needs, const std::stop_token& stop)
      : Source(location) {
    if (std::error_code error; !std::filesystem::exists(location.batch, error) && !error)
      throw InputError(location.batch +
                       ": no such file; if it is a batch's id, add --server or --db");
    needs.evidence |= !location.policy.empty();
    stored_ = ReadVerdicts(location.batch, needs, stop);
  }

  void Read(bool /*wait*/, Results& results, const std::function<void()>& on_progress) override {
    results = stored_;
    for (auto& entry : results.by_position) Redecide(entry.second);
    on_progress();
  }

 private:
  std::optional<v1::GetKernelResponse> Find(const std::string& id) override {
    for (const auto& [position, verdict] : stored_.by_position) {
      if (verdict.id() != id) continue;
      v1::GetKernelResponse kernel;
      kernel.mutable_settings()->set_seed(verdict.seed());
      kernel.mutable_settings()->set_precision(verdict.precision());
      *kernel.mutable_verdict() = verdict;
      return kernel;
    }
    return std::nullopt;
  }

  Results stored_;
};

}  // namespace

std::unique_ptr<Source> Source::Open(const Location& location, Needs needs,
                                     const std::stop_token& stop) {
  if (location.IsFile()) return std::make_unique<FileSource>(location, needs, stop);
  if (location.server.empty()) return std::make_unique<DatabaseSource>(location, stop);
  return std::make_unique<ServerSource>(location, stop);
}

Source::Source(const Location& location) : location_(location) {
  if (!location.policy.empty()) policy_ = ReadPolicy(location.policy);
}

void Source::Redecide(v1::Verdict& verdict) const {
  if (policy_) ApplyPolicy(*policy_, verdict);
}

Results Source::ReadStored() {
  Results results;
  Read(/*wait=*/false, results, [] {});
  return results;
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
    Redecide(*kernel->mutable_verdict());
    return std::move(*kernel);
  }
  const Results results = ReadStored();  // Complains if it is the batch that is unknown.
  std::vector<std::string> ids;
  ids.reserve(results.by_position.size());
  for (const auto& entry : results.by_position) ids.push_back(entry.second.id());
  std::string complaint = fmt::format("{} has no kernel {:?}", results.Origin(), id);
  if (results.CountMissing() > 0) complaint += " (" + results.Shortfall() + ")";
  if (const std::vector<std::string> near = NearMatches(id, ids); !near.empty())
    complaint += fmt::format("; did you mean {:?}?", fmt::join(near, " or "));
  throw NotFound(complaint);
}

}  // namespace assay::cli
