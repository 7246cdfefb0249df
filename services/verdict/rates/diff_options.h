// What `assay diff` compares and how, and how many batches `assay batches` lists.
#pragma once

#include <string>
#include <vector>

namespace assay {

struct DiffOptions {
  // OLD and NEW, NEW alone, or neither. Labels then find the rest.
  std::vector<std::string> sources;
  bool rates = false;
  // The most often that `rates` may find a regression where there is none.
  double alpha = 0.01;
  double slower_percent = 10;
  int batches_listed = 20;
};

}  // namespace assay
