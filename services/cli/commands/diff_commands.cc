// assay diff and assay batches.
#include <spdlog/fmt/fmt.h>

#include "base/errors.h"
#include "cli/comparison/comparison_tables.h"
#include "cli/files/output_file.h"
#include "cli/flags/commands.h"
#include "store/compared_side.h"
#include "verdict/views/verdict_json.h"

namespace assay::cli {
namespace {

struct StoredSide {
  // Empty for a file.
  std::string batch_id;
  Side side;
};

// Passing over one that did not finish would report an earlier night as the latest.
std::string NewestWithLabels(const Flags& flags, const std::stop_token& stop) {
  const v1::Batch newest = Source(flags.source, {}, stop).Newest(flags.labels);
  if (newest.cancelled() && !flags.labels.empty()) {
    throw InputError(fmt::format(
        "the newest batch with those labels, {}, was cancelled; name it to compare what it has",
        newest.batch_id()));
  }
  return newest.batch_id();
}

StoredSide ReadSide(const Flags& flags, const std::string& name, const std::stop_token& stop) {
  Location location = flags.source;
  location.batch = name == kLatest && !location.IsFile() ? NewestWithLabels(flags, stop) : name;
  Source source(location, {}, stop);
  if (const std::optional<v1::Batch> batch = source.BatchWithOutlines()) {
    return {batch->batch_id(), store::ReadSide(location.database, *batch,
                                               {.for_rates = flags.diff.rates, .stop = stop})};
  }
  Results results;
  Side side{.for_rates = flags.diff.rates};
  std::optional<v1::Settings> settings;
  source.Read(flags.wait, results, [&](int64_t position, const v1::Verdict& verdict) {
    if (!location.IsFile() && !settings) settings = source.Kernel(verdict.id()).settings();
    if (!settings || verdict.has_policy()) return side.Add(position, verdict);
    // A database may hold verdicts without one.
    v1::Verdict with_policy = verdict;
    *with_policy.mutable_policy() = settings->policy();
    side.Add(position, with_policy);
  });
  side.origin = results.Origin();
  side.missing = results.CountMissing();
  // Failures tend to come first, so a part would mislead.
  if (side.missing > 0 && !location.IsFile()) {
    throw InputError(fmt::format("{} has only {} of its {} verdicts so far; add --wait",
                                 results.Origin(), results.finished, results.total));
  }
  if (settings) {
    side.labels = {settings->labels().begin(), settings->labels().end()};
    side.fail_fast = settings->fail_fast();
  } else {
    side.InferSettings();
  }
  return {results.batch_id, std::move(side)};
}

// Labels such as the date are never the same twice, and would make each night the first.
Labels SeriesOf(const Side& side) {
  if (side.labels.contains("system")) return {{"system", side.labels.at("system")}};
  if (side.labels.size() == 1 && !side.labels.contains("date") && !side.labels.contains("version"))
    return side.labels;
  throw InputError(side.origin +
                   " has no label \"system\"; name the earlier batch, or its labels with --label");
}

std::optional<Side> ReadBaseline(const Flags& flags, const StoredSide& after,
                                 const std::stop_token& stop) {
  std::optional<Side> found;
  const Labels series = flags.labels.empty() ? SeriesOf(after.side) : flags.labels;
  Source(flags.source, {}, stop).ForEachBatch(series, after.batch_id, [&](const v1::Batch& batch) {
    if (batch.cancelled() || batch.finished() < batch.total()) return true;
    found = ReadSide(flags, batch.batch_id(), stop).side;
    // Nothing is worse than a night of errors, so it would hide any regression.
    if (HasOnlyErrors(*found)) found.reset();
    return !found;
  });
  return found;
}

void RequireTwoSides(const Flags& flags) {
  const size_t named = flags.diff.sources.size();
  if (named > 2) throw InputError(fmt::format("name at most OLD and NEW, not {} sources", named));
  if (named == 2 && !flags.labels.empty() &&
      (flags.source.IsFile() || std::ranges::count(flags.diff.sources, kLatest) == 0))
    throw InputError("--label finds a batch that is not named, and both are");
  if (named < 2 && flags.source.IsFile())
    throw InputError("name two files that --json wrote, or add --server or --db");
  if (named == 0 && flags.labels.empty())
    throw InputError("name one or two batches, or their labels with --label");
}

void PrintComparison(const Comparison& comparison, ReportFormat format) {
  if (format == ReportFormat::kJson)
    return WriteOutput(std::string(kStandardOutput),
                       std::bind_front(WriteAsJson, std::cref(comparison)), {});
  Print(format == ReportFormat::kMarkdown ? ComparisonAsMarkdown(comparison)
                                          : ComparisonAsText(comparison));
}

}  // namespace

int Diff(const Flags& flags, const Signals& signals) {
  RequireTwoSides(flags);
  const std::stop_token stop = signals.any();
  const std::vector<std::string>& named = flags.diff.sources;
  std::optional<Side> before;
  if (named.size() == 2) before = ReadSide(flags, named.front(), stop).side;
  StoredSide after = ReadSide(flags, named.empty() ? std::string(kLatest) : named.back(), stop);
  if (!before) before = ReadBaseline(flags, after, stop);
  const Comparison comparison = Compare(before ? &*before : nullptr, after.side, flags.diff);
  if (before) FetchListed(comparison.changes, *before, after.side);
  PrintComparison(comparison, flags.format);
  return comparison.IsClean() ? kAllPassed : kNotAllPassed;
}

int ShowBatches(const Flags& flags, const Signals& signals) {
  if (flags.source.IsFile())
    throw InputError("name the service with --server, or its file with --db");
  std::vector<v1::Batch> batches;
  const bool as_json = flags.format == ReportFormat::kJson;
  int64_t listed = 0;
  Source(flags.source, {}, signals.any())
      .ForEachBatch(flags.labels, "", [&](const v1::Batch& batch) {
        as_json ? Print(AsJsonLine(batch) + '\n') : batches.push_back(batch);
        return ++listed < flags.batches_listed;
      });
  if (!as_json) Print(DescribeBatches(batches));
  return kAllPassed;
}

}  // namespace assay::cli
