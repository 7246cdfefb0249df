// Gathers the pairs of all of a batch's paths.
#pragma once

#include <spdlog/fmt/fmt.h>

#include <array>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "base/bounds.h"
#include "base/errors.h"
#include "cli/files/input_file.h"
#include "cli/input/batch/pair_spool.h"

namespace assay::cli {

inline constexpr std::array kColumnRoles{
    "id",      "reference", "candidate",   "task",
    "sample",  "round",     "entry_point", "candidate_entry_point",
    "contract"};

// What a user says about files whose layout does not speak for itself.
struct InputOptions {
  // By role. An empty name sets aside the column that a layout has for that role.
  std::map<std::string, std::string> columns;
  // KernelBench's problems.
  std::string problems;
  std::string entry_point;
  std::string candidate_entry_point;
  // See assay.v1.Settings.
  std::string precision;
  bool print_pairs = false;
};

struct InputBatch {
  PairSpool pairs;
  // The user's, or else the one that the files ask for.
  std::string precision;
  // For the user: what was left out or assumed.
  std::vector<std::string> notes;
  // By id: the candidate's file, or a file and a row.
  std::map<std::string, std::string> places;
};

inline constexpr int64_t kMostLeftOutNamed = 50;

class BatchBuilder {
 public:
  BatchBuilder(InputOptions options, std::stop_token stop)
      : options_(std::move(options)), stop_(std::move(stop)) {
    batch_.precision = options_.precision;
  }

  // Throws InputError, without the place, if the pair is out of bounds, its id is taken, or it
  // needs another precision than the pairs before it.
  void Add(v1::Pair pair, const std::string& place, const std::string& precision = "") {
    ThrowIfStopped(stop_);
    if (options_.precision.empty() && size() == 0) batch_.precision = precision;
    if (options_.precision.empty() && precision != batch_.precision) {
      const auto spelt = [](const std::string& name) { return name.empty() ? "no cast" : name; };
      throw InputError(fmt::format(
          "it needs {}, but {} needs {}; a batch has one precision, so audit them apart or pass "
          "--precision",
          spelt(precision), batch_.places.begin()->second, spelt(batch_.precision)));
    }
    if (!options_.entry_point.empty()) pair.set_entry_point(options_.entry_point);
    if (!options_.candidate_entry_point.empty())
      pair.set_candidate_entry_point(options_.candidate_entry_point);
    // A pair is the same whether or not it spells out the usual names.
    if (pair.entry_point() == "Model") pair.clear_entry_point();
    if (pair.entry_point().empty() && pair.candidate_entry_point() == "ModelNew")
      pair.clear_candidate_entry_point();
    RequireWithinBounds(pair);
    const auto [first, is_new] = batch_.places.emplace(pair.id(), place);
    if (!is_new)
      throw InputError(fmt::format("the id {:?} was already used at {}", pair.id(), first->second));
    batch_.pairs.Add(std::move(pair));
    RequireBatchWithinBounds(batch_.pairs.size(), batch_.pairs.source_bytes());
  }

  void LeaveOut(const std::string& place, const std::string& why) {
    if (++left_out_ <= kMostLeftOutNamed) Note(fmt::format("{}: left out, since {}", place, why));
  }

  void Note(std::string note) { batch_.notes.push_back(std::move(note)); }
  // How often the name was counted before.
  int64_t Count(const std::string& name) { return counts_[name]++; }

  [[nodiscard]] const InputOptions& options() const { return options_; }
  [[nodiscard]] const std::stop_token& stop() const { return stop_; }
  [[nodiscard]] int64_t size() const { return batch_.pairs.size(); }

  InputBatch Finish() && {
    if (left_out_ > kMostLeftOutNamed)
      Note(fmt::format("{} more were left out", left_out_ - kMostLeftOutNamed));
    return std::move(batch_);
  }

 private:
  InputOptions options_;
  std::stop_token stop_;
  InputBatch batch_;
  std::map<std::string, int64_t> counts_;
  int64_t left_out_ = 0;
};

}  // namespace assay::cli
