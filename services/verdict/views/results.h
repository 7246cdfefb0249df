// A batch's verdicts so far.
#pragma once

#include <map>
#include <string>

#include "assay/v1/verdict.pb.h"

namespace assay {

// Each line of --json has this, so that any part of a file shows that it is only a part.
struct PartOf {
  std::string batch;
  int64_t kernels = 0;
};

struct Results {
  // One of these two is empty.
  std::string batch_id;
  std::string file;
  int64_t total = 0;
  std::map<int64_t, v1::Verdict> by_position;
  // By position, and only for a file, which may join several batches.
  std::map<int64_t, PartOf> parts;

  [[nodiscard]] std::string Origin() const { return file.empty() ? "batch " + batch_id : file; }
  [[nodiscard]] PartOf PartAt(int64_t position) const {
    return file.empty() ? PartOf{batch_id, total} : parts.at(position);
  }
  [[nodiscard]] int64_t CountMissing() const { return total - std::ssize(by_position); }

  // Such as "2 of 3 kernels have no verdict yet". Empty unless some are missing or were cancelled.
  [[nodiscard]] std::string Shortfall() const;
};

// An error that stands for the missing verdicts, in a format that has no other place to tell of
// them.
v1::Verdict StandInForMissing(const Results& results);

}  // namespace assay
