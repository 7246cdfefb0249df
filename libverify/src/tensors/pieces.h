// Works through tensors a piece at a time, so that temporaries in fp64 stay small.
#pragma once

#include "tensors/tensors.h"

namespace assay::verify {

inline constexpr int64_t kPieceElements = int64_t{1} << 24;

// The same part of each tensor, as views with all their axes. An undefined one stays so.
using Piece = std::vector<at::Tensor>;

// The tensors have one shape, and the first is defined. They are cut along their outermost axes,
// and not at all if they are small.
void ForEachPiece(const Piece& tensors, const std::function<void(const Piece&)>& visit);

// `make` gives the elements for one piece of the tensors, and the result has them all.
at::Tensor ByPieces(const Piece& tensors, const std::function<at::Tensor(const Piece&)>& make);

// The largest of what `measure` gives for any piece, as a lone element. NaN is the largest of all.
at::Tensor LargestByPieces(const Piece& tensors,
                           const std::function<at::Tensor(const Piece&)>& measure);

}  // namespace assay::verify
