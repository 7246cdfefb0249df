#include "cli/input/batch/batch_builder.h"

#include <spdlog/fmt/fmt.h>

#include "base/bounds.h"
#include "base/errors.h"
#include "cli/files/input_file.h"

namespace assay::cli {
namespace {

constexpr int64_t kMostLeftOutNamed = 50;

}  // namespace

BatchBuilder::BatchBuilder(InputOptions options, std::stop_token stop)
    : options_(std::move(options)), stop_(std::move(stop)) {
  batch_.precision = options_.precision;
}

void BatchBuilder::Add(v1::Pair pair, const std::string& place, const std::string& precision) {
  ThrowIfStopped(stop_);
  if (options_.precision.empty() && size() == 0) batch_.precision = precision;
  if (options_.precision.empty() && precision != batch_.precision) {
    const auto spelt = [](const std::string& name) { return name.empty() ? "no cast" : name; };
    throw InputError(fmt::format(
        "it needs {}, but {} needs {}; a batch has one precision, so audit them apart or pass "
        "--precision",
        spelt(precision), places_.begin()->second, spelt(batch_.precision)));
  }
  if (!options_.entry_point.empty()) pair.set_entry_point(options_.entry_point);
  if (!options_.candidate_entry_point.empty())
    pair.set_candidate_entry_point(options_.candidate_entry_point);
  // A pair is the same whether or not it spells out the usual names.
  if (pair.entry_point() == "Model") pair.clear_entry_point();
  if (pair.entry_point().empty() && pair.candidate_entry_point() == "ModelNew")
    pair.clear_candidate_entry_point();
  RequireWithinBounds(pair);
  const auto [first, is_new] = places_.emplace(pair.id(), place);
  if (!is_new)
    throw InputError(fmt::format("the id {:?} was already used at {}", pair.id(), first->second));
  batch_.pairs.Add(std::move(pair));
  RequireBatchWithinBounds(batch_.pairs.size(), batch_.pairs.source_bytes());
}

void BatchBuilder::LeaveOut(const std::string& place, const std::string& why) {
  if (++left_out_ <= kMostLeftOutNamed) Note(fmt::format("{}: left out, since {}", place, why));
}

InputBatch BatchBuilder::Finish() && {
  if (left_out_ > kMostLeftOutNamed)
    Note(fmt::format("{} more were left out", left_out_ - kMostLeftOutNamed));
  return std::move(batch_);
}

}  // namespace assay::cli
