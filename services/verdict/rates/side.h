// One of the two sets of verdicts that are compared.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "verdict/rates/statistics.h"
#include "verdict/views/verdict_spool.h"

namespace assay {

struct Side {
  void Add(int64_t position, const v1::Verdict& verdict);
  // For a file, which has no settings: they are taken from its verdicts as far as those show them.
  void InferSettings();

  // A file's path, or "batch" and its id.
  std::string origin;
  std::map<std::string, std::string> labels;
  // Absent if a file does not show it.
  std::optional<bool> fail_fast;
  // Kernels that a file lacks, of the batches that its lines are part of.
  int64_t missing = 0;

  // Add fills the rest. Of each verdict, only what is compared kernel by kernel.
  VerdictSpool verdicts;
  std::map<v1::Outcome, int64_t> outcomes = NoOutcomes();
  int64_t cancelled = 0;
  bool has_checks = false;
  // The values of each aspect of the set-up, such as "device".
  std::map<std::string_view, std::set<std::string>> set_up;
  std::map<std::string, std::string> labels_of_all;
  // Failures whose audit ended as under fail_fast.
  Share ended_early;
};

// Whether it is `pass` or `fail`.
bool IsDecided(const v1::Verdict& verdict);
int64_t CountDecided(const Side& side);

// Whether every outcome is `error`, so that it says nothing of any kernel.
bool HasOnlyErrors(const Side& side);

// Stands for a check in a failure that no check found, such as a syntax error.
inline constexpr const char* kHalt = "halt";

// The ids of the checks by which it fails under its policy. Empty unless the outcome is fail.
std::vector<std::string> FailedChecks(const v1::Verdict& verdict);

// Also for a line that was trimmed of its `reason`.
std::string ReasonOf(const v1::Verdict& verdict);

// Whether both digests are known, and differ.
bool DiffersInText(const std::string& one_sha256, const std::string& other_sha256);

// Such as that the card differs.
struct Difference {
  std::string what;
  std::string before;
  std::string after;
};

// What a side does not record is not compared.
std::vector<Difference> DifferencesInSetUp(const Side& before, const Side& after);

// Sentences, with none of the user's text, on kernels that are missing or were not judged.
std::vector<std::string> WarningsAbout(const Side& side, const char* name);

}  // namespace assay
