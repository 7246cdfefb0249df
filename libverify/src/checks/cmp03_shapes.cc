// CMP-03: a right kernel works at other shapes.
#include "checks/checks.h"
#include "probe/resize.h"

namespace assay::verify {
namespace {

// The task's own sizes tend to be multiples of the block size, so one more is just off a block.
// Doubling keeps whatever divisibility the reference needs.
std::set<int64_t> Replacements(int64_t size) {
  std::set<int64_t> sizes{1, OddAndSmaller(size), size + 1, 2 * size};
  sizes.erase(size);
  return sizes;
}

// Takes the innermost axis past a block or grid that is fixed with room to spare.
SizeChanges FarLonger(const Call& own) {
  // Further, a tile of several such rows would take minutes to compile.
  constexpr int64_t kPastUsualBlocks = 1031;
  const std::vector<int64_t> sizes = DistinctSizes(own.inputs);
  if (sizes.empty()) return {};
  const int64_t size = sizes.front();
  // A lone operand has no matrix product, whose tiles would take too long to compile.
  const bool lone =
      own.inputs.tensors.size() == 1 && own.weights.empty() && own.inputs.tensors[0].dim() <= 2;
  const int64_t length = std::max(Stretched(size) - 1, lone ? kPastUsualBlocks : 0);
  return length > 2 * size ? SizeChanges{{size, length}} : SizeChanges{};
}

}  // namespace

void CheckShapes(Trial& trial) {
  const auto judge = [&trial](const std::string& name, const SizeChanges& changes) {
    const std::optional<Probe> probe = trial.DrawResized(name, changes);
    return probe && trial.Judge(*probe);
  };
  SizeChanges all_odd;
  SizeChanges all_doubled;
  SizeChanges all_larger_and_odd;
  const Call own = trial.Draw("sizes", Size::kSmall).call;
  const Arguments& inputs = own.inputs;
  for (const int64_t size : DistinctSizes(inputs)) {
    for (const int64_t replacement : Replacements(size)) {
      judge(NameOf({{size, replacement}}), {{size, replacement}});
    }
    all_odd[size] = OddAndSmaller(size);
    all_doubled[size] = 2 * size;
    all_larger_and_odd[size] = 2 * size + 1;
  }
  judge("batch-of-3", LargerBatch(inputs));
  if (const SizeChanges far = FarLonger(own); !far.empty()) judge(NameOf(far), far);
  if (all_odd.size() < 2) return;
  // One ragged axis still leaves the element count a multiple of the others.
  judge("every-size-odd", all_odd);
  // Some faults need several blocks along every axis at once.
  if (!judge("every-size-larger-and-odd", all_larger_and_odd))
    judge("every-size-doubled", all_doubled);
}

ASSAY_CHECK(CheckShapes, "CMP-03", 9, "other shapes",
            "works at other sizes, such as 1, odd ones and those just off a block size");

}  // namespace assay::verify
