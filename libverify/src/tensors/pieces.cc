#include "tensors/pieces.h"

namespace assay::verify {

void ForEachPiece(const Piece& tensors, const std::function<void(const Piece&)>& visit) {
  const at::Tensor& first = tensors.front();
  if (first.numel() <= kPieceElements) return visit(tensors);
  int64_t axis = 0;
  while (first.size(axis) == 1) ++axis;
  const int64_t size = first.size(axis);
  const int64_t step = std::max<int64_t>(1, kPieceElements / (first.numel() / size));
  for (int64_t start = 0; start < size; start += step) {
    Piece piece = tensors;
    for (at::Tensor& tensor : piece) {
      if (tensor.defined()) tensor = tensor.narrow(axis, start, std::min(step, size - start));
    }
    ForEachPiece(piece, visit);
  }
}

at::Tensor ByPieces(const Piece& tensors, const std::function<at::Tensor(const Piece&)>& make) {
  const at::Tensor& first = tensors.front();
  if (first.numel() <= kPieceElements) return make(tensors);
  at::Tensor whole;
  int64_t done = 0;
  // Pieces come in the order of a contiguous tensor's elements.
  ForEachPiece(tensors, [&](const Piece& piece) {
    const at::Tensor made = make(piece);
    if (!whole.defined()) whole = made.new_empty({first.numel()});
    whole.narrow(0, done, made.numel()).view(made.sizes()).copy_(made);
    done += made.numel();
  });
  return whole.view(first.sizes());
}

at::Tensor LargestByPieces(const Piece& tensors,
                           const std::function<at::Tensor(const Piece&)>& measure) {
  if (tensors.front().numel() == 0) return tensors.front().new_zeros({}, at::kDouble);
  at::Tensor largest;
  ForEachPiece(tensors, [&](const Piece& piece) {
    const at::Tensor here = measure(piece).max();
    largest = largest.defined() ? largest.maximum(here) : here;
  });
  return largest;
}

}  // namespace assay::verify
