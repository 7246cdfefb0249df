// What a task says of itself. Every part is optional.
#pragma once

#include <functional>
#include <map>

#include "assay/verify/kernel.h"

namespace assay::verify {

// By the axis's name.
using Sizes = std::map<std::string, int64_t>;

// One of the cases that a task lists.
struct Case {
  std::string name;
  Sizes sizes;
  std::function<Arguments(uint64_t seed)> draw;
};

// Its functions throw ModuleError if the task's code fails.
struct Declaration {
  using Tensors = std::vector<at::Tensor>;

  // The fields that are left out are inferred.
  Contract contract;
  // What the contract calls each argument, in order. By default "input0" and "argument0".
  std::vector<std::string> input_names;
  std::vector<std::string> constructor_names;
  // The size that an Axis::expression gives.
  std::function<int64_t(const std::string& expression, const Sizes&)> evaluate;
  // What the task's code shows of its `ties` and its integer inputs, which go by their numbers.
  std::function<Contract(uint64_t seed)> read_meanings;
  // Maps every right form of the outputs to one.
  std::function<Tensors(const Tensors&)> canonical;

  // The first is what Task::Inputs draws. A task with any needs the next two members as well.
  std::vector<Case> workloads;
  // Draws the first with these sizes changed. Such a task's inputs are never resampled.
  std::function<Arguments(const Sizes&, uint64_t seed)> draw_at;
  // Its own loose test, for outputs of the expected shapes.
  std::function<bool(size_t workload, const Arguments&, const Tensors& expected,
                     const Tensors& got)>
      accepts;
  // An answer far from the reference's is right if `accepts` takes it.
  bool knows_other_answers = false;
};

}  // namespace assay::verify
