// The parts of ATen that the verifier uses, and small helpers on them.
#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/view_as_real.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros_like.h>
#include <c10/util/StringUtil.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace assay::verify {

// fp64, fp32, fp16 or bf16: the dtypes whose values and precision the gates vary.
bool IsVariable(const at::Tensor& tensor);

// Without booleans.
bool IsInteger(const at::Tensor& tensor);

bool MayBeIndices(const at::Tensor& tensor);

// False for sparse and meta tensors, and for subclasses that only stand for data.
bool HasOwnData(const at::Tensor& tensor);

bool IsHalf(at::ScalarType dtype);

struct FloatFormat {
  double epsilon;
  double smallest_normal;
  double largest;

  [[nodiscard]] double SmallestSubnormal() const { return smallest_normal * epsilon; }
};

// For floating dtypes, and for the parts of complex ones.
FloatFormat FormatOf(at::ScalarType dtype);

// A view with a last axis of two for the parts of a complex number. Packed fp4, which PyTorch
// cannot compute with, is viewed as bytes.
at::Tensor AsReal(const at::Tensor& tensor);

// The same in fp64.
at::Tensor AsDouble(const at::Tensor& tensor);

// The largest magnitude among the finite elements, or 0.
double Scale(const at::Tensor& tensor);

// Brings tensors of one device to the host with one wait. On a card that jobs share, each wait
// costs a turn on it.
std::vector<at::Tensor> Fetch(std::vector<at::Tensor> tensors);

// Likewise for lone elements.
std::vector<double> Read(std::vector<at::Tensor> elements);

// True where both are finite, both NaN, or the same infinity.
at::Tensor SameFiniteness(const at::Tensor& left, const at::Tensor& right);

// In fp64. Infinite where the two are not even finite alike.
at::Tensor Distance(const at::Tensor& left, const at::Tensor& right);

// True where the bits differ, in the shape that AsReal gives. All NaNs count as one value.
at::Tensor BitsDiffer(const at::Tensor& left, const at::Tensor& right);

bool Any(const at::Tensor& mask);
// As a lone element on the device.
at::Tensor CountOf(const at::Tensor& mask);

// PyTorch's name, such as "float32".
std::string DtypeName(at::ScalarType dtype);

}  // namespace assay::verify
