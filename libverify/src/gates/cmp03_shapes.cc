// CMP-03: a right kernel works at other shapes.
#include "gates/gates.h"
#include "resize.h"

namespace assay::verify {
namespace {

// The task's own sizes tend to be multiples of the block size, so one more is just off a block.
// Doubling keeps whatever divisibility the reference needs.
std::set<int64_t> Replacements(int64_t size) {
  std::set<int64_t> sizes{1, OddAndSmaller(size), size + 1, 2 * size};
  sizes.erase(size);
  return sizes;
}

}  // namespace

void CheckShapes(Trial& trial) {
  const auto judge = [&trial](const std::string& name, const SizeChanges& changes) {
    const std::optional<Probe> probe = Resized(trial.oracle(), trial.Draw(name), changes);
    if (!probe) trial.Skip();
    return probe && trial.Judge(*probe);
  };
  SizeChanges all_odd;
  SizeChanges all_doubled;
  SizeChanges all_larger_and_odd;
  const Arguments inputs = trial.Draw("sizes").call.inputs;
  for (const int64_t size : DistinctSizes(inputs)) {
    for (const int64_t replacement : Replacements(size)) {
      judge(c10::str("size-", size, "-to-", replacement), {{size, replacement}});
    }
    all_odd[size] = OddAndSmaller(size);
    all_doubled[size] = 2 * size;
    all_larger_and_odd[size] = 2 * size + 1;
  }
  // Other axes of 1 are there to broadcast, but a leading one is a batch.
  if (!inputs.tensors.empty() && inputs.tensors[0].numel() > 1 && inputs.tensors[0].size(0) == 1) {
    judge("batch-of-3", {{1, 3}});
  }
  if (all_odd.size() < 2) return;
  // One ragged axis still leaves the element count a multiple of the others.
  judge("every-size-odd", all_odd);
  // Some faults need several blocks along every axis at once.
  if (!judge("every-size-larger-and-odd", all_larger_and_odd))
    judge("every-size-doubled", all_doubled);
}

}  // namespace assay::verify
