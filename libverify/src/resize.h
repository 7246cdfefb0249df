// Probes at shapes other than the task's own.
#pragma once

#include "oracle.h"

namespace assay::verify {

// The distinct sizes above 1 among the inputs' axes, innermost axes first. Axes of equal size are
// taken to be one dimension of the problem.
std::vector<int64_t> DistinctSizes(const Arguments& inputs);

// About five eighths of it, and a multiple of no block size.
constexpr int64_t OddAndSmaller(int64_t size) { return (size * 5 / 8) | 1; }

// From a size to its replacement. A size of 1 is replaced only in a leading axis.
using SizeChanges = std::map<int64_t, int64_t>;

// The probe with its inputs resampled to the new sizes. Constructor arguments that equal a changed
// size follow it only if the reference needs that, and as few as will do. Absent if the reference
// refuses every such form, or the tensors would be too large to be worth their time.
std::optional<Probe> Resized(Oracle& oracle, const Probe& probe, const SizeChanges& changes);

enum class End { kFirst, kLast };

// The probe with every axis of size `from` cut down to the `to` elements at one end. Data is kept,
// the weights' too if `keep_weights`. Absent if the reference refuses it.
std::optional<Probe> CutDown(Oracle& oracle, const Probe& probe, int64_t from, int64_t to, End end,
                             bool keep_weights);

}  // namespace assay::verify
