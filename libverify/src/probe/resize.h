// Probes at shapes other than the task's own.
#pragma once

#include "contract/integer_inputs.h"
#include "probe/oracle.h"

namespace assay::verify {

// The distinct sizes above 1 among the inputs' axes, innermost axes first. Axes of equal size are
// taken to be one dimension of the problem.
std::vector<int64_t> DistinctSizes(const Arguments& inputs);

// About five eighths of it, and a multiple of no block size.
constexpr int64_t OddAndSmaller(int64_t size) { return (size * 5 / 8) | 1; }

// Kernels that size their blocks by the axis take minutes to compile beyond this.
constexpr int64_t Stretched(int64_t size) { return size * std::min<int64_t>(16, 8192 / size); }

// "size-64-to-65", for one change.
std::string NameOf(const SizeChanges& change);

// Takes a batch of 1 to 3. Empty if there is none.
SizeChanges LargerBatch(const Arguments& inputs);

// Each size plus one, and each as OddAndSmaller gives it, but above 1.
SizeChanges EachOneMore(const Arguments& inputs);
SizeChanges EachOdd(const Arguments& inputs);

// The probe with its inputs resampled to the new sizes. Constructor arguments that equal a changed
// size follow it only if the reference needs that, and as few as will do. Absent if the reference
// refuses every such form, or the tensors would be too large to be worth their time.
std::optional<Probe> Resized(Oracle& oracle, const Probe& probe, const SizeChanges& changes);

// Up to two axes that the task reduces over, each stretched, if the reference takes that.
std::vector<SizeChanges> LongerReductions(Oracle& oracle, const Probe& own);

enum class End { kFirst, kLast };

// The probe with its inputs cut down to the new sizes, and nothing else changed. Absent if integer
// inputs cannot be made to fit.
std::optional<Probe> WithInputsCut(Probe probe, const SizeChanges& changes, End end);

struct Answered {
  Probe probe;
  Reply reply;
};

// The same with the constructor's arguments following, as in Resized, and the reference's reply.
std::optional<Answered> CutAndAnswered(Oracle& oracle, const Probe& probe,
                                       const SizeChanges& changes);

// The probe with every axis of size `from` cut down to the `to` elements at one end. Data is kept,
// the weights' too if `keep_weights`. Absent if the reference refuses it.
std::optional<Probe> CutDown(Oracle& oracle, const Probe& probe, int64_t from, int64_t to, End end,
                             bool keep_weights);

}  // namespace assay::verify
