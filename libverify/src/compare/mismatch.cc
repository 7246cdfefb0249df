#include "compare/mismatch.h"

#include <iomanip>
#include <numeric>
#include <span>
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

at::Tensor ViewAt(at::Tensor tensor, const std::vector<int64_t>& index) {
  for (const int64_t position : index) tensor = tensor[position];
  return tensor;
}

}  // namespace

double ElementAt(const at::Tensor& tensor, const std::vector<int64_t>& index) {
  return Fetch({ViewAt(tensor, index)})[0].item<double>();
}

Mismatch Locate(const at::Tensor& wrong, const at::Tensor& expected, const at::Tensor& got,
                const at::Tensor& badness) {
  // The count, the example's place, and for each axis where along it elements are wrong.
  std::vector<at::Tensor> seen{CountOf(wrong),
                               (badness.defined() ? badness : wrong.view(at::kByte)).argmax()};
  for (int64_t axis = 0; axis < wrong.dim(); ++axis) {
    std::vector<int64_t> others(wrong.dim());
    std::iota(others.begin(), others.end(), 0);
    others.erase(others.begin() + axis);
    seen.push_back(others.empty() ? wrong.contiguous() : wrong.any(others));
  }
  seen = Fetch(std::move(seen));

  Mismatch mismatch{.wrong_elements = seen[0].item<int64_t>(), .total_elements = wrong.numel()};
  auto flat = seen[1].item<int64_t>();
  mismatch.index.resize(wrong.dim());
  for (int64_t axis = wrong.dim() - 1; axis >= 0; --axis) {
    mismatch.index[axis] = flat % wrong.size(axis);
    flat /= wrong.size(axis);
  }
  const std::vector<at::Tensor> example =
      Fetch({ViewAt(AsReal(expected), mismatch.index), ViewAt(AsReal(got), mismatch.index)});
  mismatch.expected = example[0].item<double>();
  mismatch.got = example[1].item<double>();
  for (const at::Tensor& span : std::span(seen).subspan(2)) {
    const std::string_view places(static_cast<const char*>(span.const_data_ptr()), span.numel());
    mismatch.box_first.push_back(static_cast<int64_t>(places.find_first_not_of('\0')));
    mismatch.box_last.push_back(static_cast<int64_t>(places.find_last_not_of('\0')));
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
         << " units off)";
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
