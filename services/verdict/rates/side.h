// One of the two sets of verdicts that are compared.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "verdict/rates/numbered.h"
#include "verdict/rates/statistics.h"
#include "verdict/views/verdict_spool.h"

namespace assay {

// All that a comparison needs of a verdict that it does not list. Databases hold these, so a change
// of form needs a new schema.
std::string ComparedPartOf(const v1::Verdict& verdict);

struct Side {
  struct Kernel {
    Fingerprint id;
    // Hashes of their digests, or 0 where those are unknown.
    size_t reference = 0;
    size_t candidate = 0;
    // Their numbers in the side's lists. The device is -1 where a position has no verdict.
    int32_t task = 0;
    int32_t failed_checks = 0;
    int32_t device = -1;
    int32_t speed = -1;
    v1::Outcome outcome = v1::OUTCOME_UNSPECIFIED;
  };
  struct Task {
    std::string_view name;
    std::string_view reference_sha256;
  };
  // See assay.v1.Timing.
  struct Speed {
    double speedup;
    double speedup_low;
    double speedup_high;
    double median;
  };

  void Add(int64_t position, const v1::Verdict& verdict);
  // Add in two halves, of which only the kernels that are listed need the second.
  void AddComparedPart(int64_t position, std::string_view part);
  void KeepForListing(int64_t position, const v1::Verdict& verdict);
  // For a file, which has no settings: they are taken from its verdicts as far as those show them.
  void InferSettings();

  // By position.
  template <typename Take>
  void ForEach(const Take& take) const {
    for (int64_t position = 0; position < std::ssize(kernels); ++position) {
      if (kernels[position].device >= 0) take(position, kernels[position]);
    }
  }

  // A file's path, or "batch" and its id.
  std::string origin;
  std::map<std::string, std::string> labels;
  // Absent if a file does not show it.
  std::optional<bool> fail_fast;
  // Kernels that a file lacks, of the batches that its lines are part of.
  int64_t missing = 0;
  // Otherwise `tasks` stays empty, which may else be as long as `kernels`.
  bool for_rates = true;

  // If it is set, `verdicts` holds only the positions that it is given. See FetchListed.
  std::function<void(Side&, std::vector<int64_t>)> fetch_for_listing;

  // Add fills the rest.
  int64_t size = 0;
  // By position.
  std::vector<Kernel> kernels;
  Numbered<Task> tasks;
  // Their texts. Strewn over the heap, these would slow the parsing of every later verdict.
  std::shared_ptr<std::pmr::memory_resource> task_texts =
      std::make_shared<std::pmr::monotonic_buffer_resource>();
  Numbered<std::set<std::string>> failed_checks;
  // One for each set-up.
  Numbered<std::string> devices;
  std::vector<Speed> speeds;
  // Of each verdict, only what is listed.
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
inline bool IsDecided(v1::Outcome outcome) {
  return outcome == v1::OUTCOME_PASS || outcome == v1::OUTCOME_FAIL;
}
int64_t CountDecided(const Side& side);

// Whether every outcome is `error`, so that it says nothing of any kernel.
bool HasOnlyErrors(const Side& side);

// Stands for a check in a failure that no check found, such as a syntax error.
inline constexpr const char* kHalt = "halt";

// The ids of the checks by which it fails under its policy. Empty unless the outcome is fail.
std::vector<std::string> FailedChecks(const v1::Verdict& verdict);

// Also for a line that was trimmed of its `reason`.
std::string ReasonOf(const v1::Verdict& verdict);

// Whether both references are known, and differ.
inline bool HaveOtherTasks(const Side::Kernel& one, const Side::Kernel& other) {
  return one.reference != 0 && other.reference != 0 && one.reference != other.reference;
}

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
