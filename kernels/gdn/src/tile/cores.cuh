// The tile interface: all that the kernels know of tensor cores. Each back end defines:
//
// Cores<Element, kGroups, kColumns>, which every thread of the block's first kGroups groups makes
//   once, from a CoresShared. Each group has kColumns columns of its own for the two kinds of slot.
//   Start(issue) calls issue(mma), in which mma(sum, a, b, add) sets or adds the product of a
//   64 x 64 `a`, a tile or an Operand, and a tile `b`. Wait() returns when all that the group
//   started is done. Until then nothing that a product reads or writes may be touched, and
//   other warps may be reading its tiles until the next barrier.
// Accumulator<kWidth, kColumn>, with Read() and Write(), which takes kWidth columns. Discard()
//   before a product sets it spares a loop from holding its registers all the way round.
// Operand<Element, kColumn>, with Write(), which takes kOperandColumns.
//
// Slots that share columns must not be in use together.
#pragma once

#if defined(GDN_MODEL_TCGEN05) || __CUDA_ARCH__ >= 1000
#include "tile/cores_sm100.cuh"
#else
#include "tile/cores_sm90.cuh"
#endif
