#include "extent.h"

#include "pieces.h"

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

Extent ExtentOf(const at::Tensor& reference, const at::Tensor& truth) {
  std::vector<double> seen =
      Read({LargestByPieces({truth}, [](const Piece& piece) { return AsDouble(piece[0]).abs(); }),
            LargestGap(reference, truth)});
  if (std::isfinite(seen[0]) && std::isfinite(seen[1])) return {true, seen[0], seen[1]};
  const auto finite_magnitudes = [](const Piece& piece) {
    return AsDouble(piece[0]).nan_to_num(0, 0, 0).abs_();
  };
  const auto finite_gaps = [](const Piece& piece) { return Gaps(piece).nan_to_num_(0, 0, 0); };
  seen = Read({LargestByPieces({truth}, finite_magnitudes),
               LargestByPieces({reference, truth}, finite_gaps)});
  return {false, seen[0], seen[1]};
}

}  // namespace assay::verify
