// What a user says about files whose layout does not speak for itself.
#pragma once

#include <array>
#include <map>
#include <string>

namespace assay::cli {

inline constexpr std::array kColumnRoles{
    "id",      "reference", "candidate",   "task",
    "sample",  "round",     "entry_point", "candidate_entry_point",
    "contract"};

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

}  // namespace assay::cli
