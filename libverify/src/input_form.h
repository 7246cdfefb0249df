// Structure in a task's inputs that a kernel may rely on, and that probes therefore keep.
#pragma once

#include "tensors.h"

namespace assay::verify {

// Of square matrices in the last two axes.
struct MatrixForm {
  bool upper = false;
  bool lower = false;
  bool symmetric = false;
};

// Matrices so small or so sparse that they could have a form by chance have none.
MatrixForm FormOf(const at::Tensor& input);

at::Tensor InForm(const at::Tensor& input, const MatrixForm& form);

// Whether it has one axis, and holds each of its own indices once.
bool IsPermutation(const at::Tensor& input);

}  // namespace assay::verify
