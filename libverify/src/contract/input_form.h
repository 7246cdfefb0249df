// Structure in a task's floating inputs that a kernel may rely on, and that probes therefore keep.
#pragma once

#include "tensors/tensors.h"

namespace assay::verify {

struct InputForm {
  // Of square matrices in the last two axes.
  bool upper = false;
  bool lower = false;
  bool symmetric = false;
  // Of a vector, such as the edges of buckets.
  bool ascending = false;
};

// Tensors so small or so sparse that they could have a form by chance have none.
InputForm FormOf(const at::Tensor& input);

// A lone input that is sorted is only a range of values to try, so it has no form either.
std::vector<InputForm> FormsOf(const std::vector<at::Tensor>& inputs);

at::Tensor InForm(const at::Tensor& input, const InputForm& form);

}  // namespace assay::verify
