// Gathers the pairs of all of a batch's paths.
#pragma once

#include <array>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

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
};

class BatchBuilder {
 public:
  BatchBuilder(InputOptions options, std::stop_token stop);

  // Throws InputError, without the place, if the pair is out of bounds, its id is taken, or it
  // needs another precision than the pairs before it.
  void Add(v1::Pair pair, const std::string& place, const std::string& precision = "");
  void LeaveOut(const std::string& place, const std::string& why);
  void Note(std::string note) { batch_.notes.push_back(std::move(note)); }
  // How often the name was counted before.
  int64_t Count(const std::string& name) { return counts_[name]++; }

  [[nodiscard]] const InputOptions& options() const { return options_; }
  [[nodiscard]] const std::stop_token& stop() const { return stop_; }
  [[nodiscard]] int64_t size() const { return batch_.pairs.size(); }

  InputBatch Finish() &&;

 private:
  InputOptions options_;
  std::stop_token stop_;
  InputBatch batch_;
  std::map<std::string, std::string> places_;
  std::map<std::string, int64_t> counts_;
  int64_t left_out_ = 0;
};

}  // namespace assay::cli
