#include "mismatch.h"

#include <iomanip>
#include <sstream>

namespace assay::verify {
namespace {

// Nine digits tell any two fp32 numbers apart, but not two large integers.
std::string Shown(double value) {
  constexpr double kLargestExactInteger = 0x1p53;
  const bool whole = value == std::trunc(value) && std::abs(value) <= kLargestExactInteger;
  std::ostringstream text;
  // The sign of a NaN means nothing, but streams print it.
  text << std::setprecision(whole ? 16 : 9) << (std::isnan(value) ? std::abs(value) : value);
  return text.str();
}

}  // namespace

double ElementAt(at::Tensor tensor, const std::vector<int64_t>& index) {
  for (const int64_t position : index) tensor = tensor[position];
  return tensor.item<double>();
}

Mismatch Locate(const at::Tensor& wrong, const at::Tensor& expected, const at::Tensor& got,
                const at::Tensor& badness) {
  Mismatch mismatch{.wrong_elements = wrong.sum().item<int64_t>(), .total_elements = wrong.numel()};
  auto flat = (badness.defined() ? badness : wrong.to(at::kByte)).argmax().item<int64_t>();
  mismatch.index.resize(wrong.dim());
  for (int64_t axis = wrong.dim() - 1; axis >= 0; --axis) {
    mismatch.index[axis] = flat % wrong.size(axis);
    flat /= wrong.size(axis);
  }
  mismatch.expected = ElementAt(expected, mismatch.index);
  mismatch.got = ElementAt(got, mismatch.index);
  for (int64_t axis = 0; axis < wrong.dim(); ++axis) {
    const at::Tensor places =
        wrong.movedim(axis, 0).reshape({wrong.size(axis), -1}).any(1).cpu().nonzero();
    mismatch.box_first.push_back(places.min().item<int64_t>());
    mismatch.box_last.push_back(places.max().item<int64_t>());
  }
  return mismatch;
}

std::string Describe(const std::string& label, const Mismatch& mismatch) {
  std::ostringstream text;
  text << label;
  if (!mismatch.index.empty()) text << at::IntArrayRef(mismatch.index);
  text << " is " << Shown(mismatch.got) << ", expected " << Shown(mismatch.expected);
  if (mismatch.yardsticks > 0) {
    text << std::setprecision(3) << " within " << mismatch.allowed << " (" << mismatch.yardsticks
         << " yardsticks off)";
  }
  if (mismatch.wrong_elements > 1) {
    text << "; " << mismatch.wrong_elements << " of " << mismatch.total_elements
         << " elements differ, within [";
    for (size_t axis = 0; axis < mismatch.index.size(); ++axis) {
      text << (axis > 0 ? ", " : "") << mismatch.box_first[axis];
      if (mismatch.box_last[axis] > mismatch.box_first[axis])
        text << ".." << mismatch.box_last[axis];
    }
    text << "]";
  }
  return text.str();
}

}  // namespace assay::verify
