// Stored verdicts, wherever they are: with a coordinator, in its database, or in a file of JSON.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "cli/source/client.h"
#include "store/batches.h"
#include "verdict/views/location.h"
#include "verdict/views/results.h"

namespace assay::cli {

using Labels = std::map<std::string, std::string>;

// What each line must hold beyond its id and outcome. Other tools may have trimmed the file.
struct Needs {
  // All that a policy reads, so that the outcome can be decided again.
  bool evidence = false;
  bool seed = false;
};

// The inverse of AsJsonLine for each line. Unknown fields are ignored. Throws InputError with file,
// line and cause. The total counts the lines that are missing from each batch in the file.
Results ReadVerdicts(const std::string& path, Needs needs, const std::stop_token& stop);

// Methods throw InputError, or ServiceError if the coordinator fails or on a stop.
class Source {
 public:
  // `needs` matters only for a file, since the others hold everything.
  Source(Location location, Needs needs, std::stop_token stop);

  // With `latest` resolved.
  [[nodiscard]] const Location& location() const { return location_; }

  // Adds to `results` as they come, so what came before an exception is kept.
  void Read(bool wait, Results& results, const std::function<void()>& on_progress);
  Results ReadAll(bool wait = false);

  // A file has no pair, and of the settings only the seed and the precision. The seed is the one
  // that the verdict's probes came from. The verdict is absent if there is none yet. The complaint
  // about an unknown id names near matches.
  v1::GetKernelResponse Kernel(const std::string& id);

  // Of a coordinator or a database. Passes on, newest first, those that have the labels, until
  // `take` returns false. If `before` is not empty, only those submitted before that batch.
  void ForEachBatch(const Labels& labels, const std::string& before,
                    const std::function<bool(const v1::Batch&)>& take);

 private:
  store::ResultPage PageAfter(int64_t cursor);
  std::optional<v1::GetKernelResponse> Find(const std::string& id);

  Location location_;
  std::stop_token stop_;
  // Decides each outcome again, if the location names one.
  std::optional<v1::Policy> policy_;
  // Only one of these three is used.
  std::optional<Client> client_;
  std::optional<store::Database> database_;
  Results file_;
};

// "contract", "strict", "task", or a JSON file with the fields of assay.v1.Policy. Throws
// InputError.
v1::Policy ReadPolicy(const std::string& name);

}  // namespace assay::cli
