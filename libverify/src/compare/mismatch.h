// Turns a mask of wrong elements into a counterexample.
#pragma once

#include "assay/verify/report.h"
#include "tensors/tensors.h"

namespace assay::verify {

// `wrong` has at least one true element. The example is where `badness` is greatest, or else the
// first wrong element.
Mismatch Locate(const at::Tensor& wrong, const at::Tensor& expected, const at::Tensor& got,
                const at::Tensor& badness = {});

double ElementAt(const at::Tensor& tensor, const std::vector<int64_t>& index);

// Such as "output[3, 7] is 0, expected nan; 2 of 4096 elements differ, within [3, 7..9]".
std::string Describe(const std::string& label, const Mismatch& mismatch);

}  // namespace assay::verify
