// A contract, bound to the places in a task's arguments that it speaks of.
#pragma once

#include "assay/verify/declaration.h"
#include "contract/leaves.h"
#include "tensors/tensors.h"

namespace assay::verify {

using plain::Argument;
using plain::Axis;

inline constexpr const char* kAsDrawn = "as_drawn";
// Times a float: far enough to show, and near enough to be as meaningful as the task's own.
inline constexpr double kOtherScalar = 0.75;

struct Term {
  Leaf leaf;
  Argument declared;
  // The same with what was inferred.
  Argument used;
  // It says where the reference writes, so a repeat would leave the result open.
  bool overwrites = false;

  // Whether probes may give it other values than the task draws.
  [[nodiscard]] bool MayVary() const { return used.domain != kAsDrawn && used.output != true; }
};

struct Terms {
  Declaration task;
  // Without its `inputs` and `constructor`, which follow.
  Contract used;
  // In the order of Arguments::tensors.
  std::vector<Term> tensors;
  std::vector<Term> numbers;
  std::vector<Term> constructor;
  // Of each axis in the task's own draw.
  Sizes own;
  // The outputs in which Contract::rounds_to shows, on that draw. It excuses nothing in the others.
  std::set<int> rounded_outputs;

  // Nothing is known of a tensor that only some draws have.
  [[nodiscard]] const Term& OfTensor(size_t index) const;
  // Itself, or through a constructor's number that it equals.
  [[nodiscard]] bool Declares(const std::string& axis) const;
  // Fills in `contract` and `inferred`.
  [[nodiscard]] Report Summary() const;
};

// Holds the declaration against one of the task's own draws. Throws a Halt that names the key, if
// it is malformed or the draw breaks it.
Terms Bind(Declaration task, const Arguments& constructor, const Arguments& inputs);

// Fills in what the task's draws tell of all but its axes. `draw_again` is seldom called.
void InferFromDraws(Terms& terms, const Arguments& inputs,
                    const std::function<Arguments()>& draw_again);

// Fills in, where the task declares nothing, what Declaration::read_meanings has found.
void InferFromMeanings(Terms& terms, const Contract& meanings);

}  // namespace assay::verify
