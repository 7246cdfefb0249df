// What is known of a batch's verdicts so far, apart from the verdicts.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "assay/v1/verdict.pb.h"

namespace assay {

// Each line of --json has this, so that any part of a file shows that it is only a part.
struct PartOf {
  std::string batch;
  int64_t kernels = 0;

  bool operator==(const PartOf&) const = default;
};

struct Results {
  // One of these two is empty.
  std::string batch_id;
  std::string file;
  int64_t total = 0;
  // Those that have a verdict, and those whose verdict says `cancelled`.
  int64_t finished = 0;
  int64_t cancelled = 0;
  // Only for a file, which may join several batches: by the position where each run of lines
  // starts.
  std::map<int64_t, PartOf> parts;

  void Count(const v1::Verdict& verdict) {
    ++finished;
    cancelled += verdict.cancelled() ? 1 : 0;
  }

  [[nodiscard]] std::string Origin() const { return file.empty() ? "batch " + batch_id : file; }
  [[nodiscard]] PartOf PartAt(int64_t position) const {
    return file.empty() ? PartOf{batch_id, total} : std::prev(parts.upper_bound(position))->second;
  }
  [[nodiscard]] int64_t CountMissing() const { return total - finished; }

  // Such as "2 of 3 kernels have no verdict yet". Empty unless some are missing or were cancelled.
  [[nodiscard]] std::string Shortfall() const;
};

// An error that stands for the missing verdicts, in a format that has no other place to tell of
// them.
v1::Verdict StandInForMissing(const Results& results);

// Is given each verdict once, in any order, with its pair's place in the batch.
using TakeVerdict = std::function<void(int64_t position, const v1::Verdict&)>;

// Is given a long text piece by piece.
using Sink = std::function<void(std::string_view)>;

}  // namespace assay
