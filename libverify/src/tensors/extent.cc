#include "tensors/extent.h"

#include "tensors/pieces.h"

namespace assay::verify {
namespace {

// The piece has the values and the truth.
at::Tensor Gaps(const Piece& piece) {
  // The subtraction widens the usual dtypes as it reads them.
  return (AsDouble(piece[1]) - (IsVariable(piece[0]) ? piece[0] : AsDouble(piece[0]))).abs_();
}

}  // namespace

at::Tensor LargestGap(const at::Tensor& values, const at::Tensor& truth) {
  return LargestByPieces({values, truth}, Gaps);
}

Extent ExtentOf(const at::Tensor& reference, const at::Tensor& truth, bool likely_finite) {
  const at::Tensor scale =
      LargestByPieces({truth}, [](const Piece& piece) { return AsDouble(piece[0]).abs(); });
  const at::Tensor error = LargestGap(reference, truth);
  const auto all_finite = [](const std::vector<double>& seen) {
    return std::isfinite(seen[0]) && std::isfinite(seen[1]);
  };
  if (likely_finite) {
    const std::vector<double> seen = Read({scale, error});
    if (all_finite(seen)) return {true, seen[0], seen[1]};
  }
  const auto finite_magnitudes = [](const Piece& piece) {
    return AsDouble(piece[0]).nan_to_num(0, 0, 0).abs_();
  };
  const auto finite_gaps = [](const Piece& piece) { return Gaps(piece).nan_to_num_(0, 0, 0); };
  const std::vector<double> seen = Read({scale, error, LargestByPieces({truth}, finite_magnitudes),
                                         LargestByPieces({reference, truth}, finite_gaps),
                                         (~SameFiniteness(reference, truth)).any()});
  return {all_finite(seen), seen[2], seen[3], seen[4] == 0};
}

}  // namespace assay::verify
