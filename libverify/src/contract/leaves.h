// The tensors and plain values in a call's arguments, by the names that a contract gives them.
#pragma once

#include "assay/verify/kernel.h"

namespace assay::verify {

struct Leaf {
  enum class Type { kTensor, kBoolean, kInteger, kFloat, kString };

  std::string name;
  Type type = Type::kTensor;
  // Of a tensor: its place in Arguments::tensors.
  size_t index = 0;
  // Of a number or a string: its place in Arguments::structure, and its value there.
  std::string pointer;
  double number = 0;
  std::string text;
};

// Every tensor is among them. An argument beyond `names` is called `stem` and its number.
std::vector<Leaf> LeavesOf(const Arguments& arguments, const std::vector<std::string>& names,
                           const std::string& stem);

double NumberIn(const Arguments& arguments, const Leaf& leaf);

// The number keeps its type.
void SetNumber(Arguments& arguments, const Leaf& leaf, double value);
void SetString(Arguments& arguments, const Leaf& leaf, const std::string& text);

}  // namespace assay::verify
