// A batch's verdicts so far.
#pragma once

#include <map>
#include <string>

#include "assay/v1/verdict.pb.h"

namespace assay {

struct Results {
  // One of these two is empty.
  std::string batch_id;
  std::string file;
  int64_t total = 0;
  std::map<int64_t, v1::Verdict> by_position;

  [[nodiscard]] std::string Origin() const { return file.empty() ? "batch " + batch_id : file; }
};

}  // namespace assay
