// Probes at shapes other than the task's own.
#pragma once

#include "probe/oracle.h"

namespace assay::verify {

// Where the values at the new sizes come from, unless the task has to draw them.
enum class Data {
  // From anywhere in the old tensors, which keeps their distribution.
  kResampled,
  // From one end of each axis. No size may grow.
  kFirst,
  kLast,
};

// How far the tensors may grow.
enum class Budget {
  // While the probe stays quick.
  kUsual,
  // For a size that the contract lists.
  kGenerous,
};

// The probe with its inputs, and the numbers that follow their axes, at the new sizes. Its module
// is not built. Absent if the contract or the budget does not allow them, or the inputs cannot be
// made.
std::optional<Probe> WithInputsAt(Oracle& oracle, Probe probe, const Sizes& changes, Data data,
                                  Budget budget = Budget::kUsual);

struct Answered {
  Probe probe;
  Reply reply;
};

// The same with its module, and the reference's reply. Absent also if the reference refuses it.
std::optional<Answered> AnsweredAt(Oracle& oracle, const Probe& probe, const Sizes& changes,
                                   Data data, Budget budget = Budget::kUsual);

// The same resampled, unless its outputs too are beyond the budget.
std::optional<Probe> Resized(Oracle& oracle, const Probe& probe, const Sizes& changes,
                             Budget budget = Budget::kUsual);

// The same with its data kept, the weights' too if `keep_weights`.
std::optional<Probe> CutDown(Oracle& oracle, const Probe& probe, const Sizes& changes, Data end,
                             bool keep_weights);

// Takes the innermost axis past a block or grid that is fixed with room to spare.
Sizes FarLonger(const Probe& own);

// Up to two axes that the task reduces over, each stretched, if the reference takes that.
std::vector<Sizes> LongerReductions(Oracle& oracle, const Probe& own);

// In the probe's inputs and weights and in the reply's outputs.
int64_t ElementsOf(const Probe& probe, const Reply& reply);

}  // namespace assay::verify
