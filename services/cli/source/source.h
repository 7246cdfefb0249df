// Stored verdicts, wherever they are: with a coordinator, in its database, or in a file of JSON.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "cli/files/input_file.h"
#include "cli/source/client.h"
#include "store/batches.h"
#include "verdict/views/location.h"
#include "verdict/views/results.h"

namespace assay::cli {

using Labels = std::map<std::string, std::string>;

// Such as "system=mine version=3". Not yet printable.
std::string DescribeLabels(const Labels& labels);

// What each line must hold beyond its id and outcome. Other tools may have trimmed the file.
struct Needs {
  // All that a policy reads, so that the outcome can be decided again.
  bool evidence = false;
  bool seed = false;
};

// The inverse of AsJsonLine for each line. Unknown fields are ignored. Throws InputError with file,
// line and cause. The total counts the lines that are missing from each batch in the file.
void ReadVerdicts(const InputFile& file, Needs needs, Results& results,
                  const std::function<void(int64_t position, v1::Verdict&)>& take);

// Stands for the newest batch, or the newest that has some labels.
inline constexpr std::string_view kLatest = "latest";

// Methods throw InputError, or ServiceError if the coordinator fails or on a stop.
class Source {
 public:
  // `needs` matters only for a file, since the others hold everything.
  Source(Location location, Needs needs, std::stop_token stop);

  [[nodiscard]] const Location& location() const { return location_; }

  // Counts each verdict in `results` and passes it on as it comes. A file's total is known only at
  // its end.
  void Read(
      bool wait, Results& results, const TakeVerdict& take,
      const std::function<void()>& on_progress = [] {});

  // A file has no pair, and of the settings only the seed and the precision. The seed is the one
  // that the verdict's probes came from. The verdict is absent if there is none yet. The complaint
  // about an unknown id names near matches.
  v1::GetKernelResponse Kernel(const std::string& id);

  // Its batch, if that is a finished one in a database whose outlines say what Read would.
  std::optional<v1::Batch> BatchWithOutlines();

  // Of a coordinator or a database. Passes on, newest first, those that have the labels, until
  // `take` returns false. If `before` is not empty, only those submitted before that batch.
  void ForEachBatch(const Labels& labels, const std::string& before,
                    const std::function<bool(const v1::Batch&)>& take);
  // Throws NotFound.
  v1::Batch Newest(const Labels& labels);

 private:
  store::ResultPage PageAfter(int64_t cursor);
  std::optional<v1::GetKernelResponse> Find(const std::string& id);

  Location location_;
  Needs needs_;
  std::stop_token stop_;
  // Decides each outcome again, if the location names one.
  std::optional<v1::Policy> policy_;
  // Only one of these three is used.
  std::optional<Client> client_;
  std::optional<store::Database> database_;
  std::optional<InputFile> file_;
};

// "contract", "strict", "task", or a JSON file with the fields of assay.v1.Policy. Throws
// InputError.
v1::Policy ReadPolicy(const std::string& name);

}  // namespace assay::cli
