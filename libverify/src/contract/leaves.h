// The tensors and numbers in a call's nested arguments, by the names that a contract gives them.
#pragma once

#include "assay/verify/kernel.h"

namespace assay::verify {

struct Leaf {
  enum class Type { kTensor, kBoolean, kInteger, kFloat };

  std::string name;
  Type type = Type::kTensor;
  // Of a tensor: its place in Arguments::tensors.
  size_t index = 0;
  // Of a number: its place in Arguments::structure, and its value there.
  std::string pointer;
  double number = 0;
};

// Every tensor is among them. An argument beyond `names` is called `stem` and its number.
std::vector<Leaf> LeavesOf(const Arguments& arguments, const std::vector<std::string>& names,
                           const std::string& stem);

double NumberIn(const Arguments& arguments, const Leaf& leaf);

// The number keeps its type.
void SetNumber(Arguments& arguments, const Leaf& leaf, double value);

}  // namespace assay::verify
