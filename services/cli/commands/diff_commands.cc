// assay diff and assay batches.
#include <spdlog/fmt/fmt.h>

#include "base/errors.h"
#include "cli/comparison/comparison_tables.h"
#include "cli/files/output_file.h"
#include "cli/flags/commands.h"
#include "verdict/views/verdict_json.h"

namespace assay::cli {
namespace {

struct StoredSide {
  // Empty for a file.
  std::string batch_id;
  Side side;
};

StoredSide ReadSide(const Flags& flags, const std::string& name, const std::stop_token& stop) {
  Location location = flags.source;
  location.batch = name;
  Source source(location, {}, stop);
  Results results = source.ReadAll(flags.wait);
  // Failures tend to come first, so a part would mislead.
  const int64_t missing = results.CountMissing();
  if (missing > 0 && !flags.source.IsFile()) {
    throw InputError(fmt::format("{} has only {} of its {} verdicts so far; add --wait",
                                 results.Origin(), results.by_position.size(), results.total));
  }
  std::vector<v1::Verdict> verdicts;
  verdicts.reserve(results.by_position.size());
  for (auto& entry : results.by_position) verdicts.push_back(std::move(entry.second));
  if (flags.source.IsFile()) {
    Side side = SideOfFile(results.file, std::move(verdicts));
    side.missing = missing;
    return {.side = std::move(side)};
  }

  const v1::Settings settings = source.Kernel(verdicts.at(0).id()).settings();
  for (v1::Verdict& verdict : verdicts) {
    // A database may hold verdicts without one.
    if (!verdict.has_policy()) *verdict.mutable_policy() = settings.policy();
  }
  return {results.batch_id,
          {.origin = results.Origin(),
           .labels = {settings.labels().begin(), settings.labels().end()},
           .fail_fast = settings.fail_fast(),
           .verdicts = std::move(verdicts)}};
}

// Passing over one that did not finish would report an earlier night as the latest.
std::string NewestWithLabels(const Flags& flags, const std::stop_token& stop) {
  std::optional<v1::Batch> newest;
  Source(flags.source, {}, stop).ForEachBatch(flags.labels, "", [&](const v1::Batch& batch) {
    newest = batch;
    return false;
  });
  if (!newest) throw NotFound("no batch has the labels " + DescribeLabels(flags.labels));
  if (newest->cancelled()) {
    throw InputError(fmt::format(
        "the newest batch with those labels, {}, was cancelled; name it to compare what it has",
        newest->batch_id()));
  }
  return newest->batch_id();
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
  if (named == 2 && !flags.labels.empty())
    throw InputError("--label finds a batch that is not named, and both are");
  if (named < 2 && flags.source.IsFile())
    throw InputError("name two files that --json wrote, or add --server or --db");
  if (named == 0 && flags.labels.empty())
    throw InputError("name one or two batches, or their labels with --label");
}

std::string Written(const Comparison& comparison, ReportFormat format) {
  if (format == ReportFormat::kJson) return ComparisonAsJson(comparison);
  return format == ReportFormat::kMarkdown ? ComparisonAsMarkdown(comparison)
                                           : ComparisonAsText(comparison);
}

}  // namespace

int Diff(const Flags& flags, const Signals& signals) {
  RequireTwoSides(flags);
  const std::stop_token stop = signals.any();
  const std::vector<std::string>& named = flags.diff.sources;
  std::optional<Side> before;
  if (named.size() == 2) before = ReadSide(flags, named.front(), stop).side;
  const StoredSide after =
      ReadSide(flags, named.empty() ? NewestWithLabels(flags, stop) : named.back(), stop);
  if (!before) before = ReadBaseline(flags, after, stop);
  const Comparison comparison = Compare(before ? &*before : nullptr, after.side, flags.diff);
  Print(Written(comparison, flags.format));
  return comparison.IsClean() ? kAllPassed : kNotAllPassed;
}

int ShowBatches(const Flags& flags, const Signals& signals) {
  if (flags.source.IsFile())
    throw InputError("name the service with --server, or its file with --db");
  std::vector<v1::Batch> batches;
  Source(flags.source, {}, signals.any())
      .ForEachBatch(flags.labels, "", [&](const v1::Batch& batch) {
        batches.push_back(batch);
        return std::ssize(batches) < flags.batches_listed;
      });
  if (flags.format == ReportFormat::kJson) {
    for (const v1::Batch& batch : batches) Print(AsJsonLine(batch) + '\n');
  } else {
    Print(DescribeBatches(batches));
  }
  return kAllPassed;
}

}  // namespace assay::cli
