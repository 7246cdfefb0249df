#include "mismatch.h"

#include <iomanip>
#include <numeric>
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
  // All the device's work comes before the one wait for it.
  std::vector<at::Tensor> spans;
  for (int64_t axis = 0; axis < wrong.dim(); ++axis) {
    std::vector<int64_t> others(wrong.dim());
    std::iota(others.begin(), others.end(), 0);
    others.erase(others.begin() + axis);
    spans.push_back(others.empty() ? wrong : wrong.any(others));
  }
  const std::vector<double> seen =
      Read({CountOf(wrong), (badness.defined() ? badness : wrong.view(at::kByte)).argmax()});

  Mismatch mismatch{.wrong_elements = static_cast<int64_t>(seen[0]),
                    .total_elements = wrong.numel()};
  auto flat = static_cast<int64_t>(seen[1]);
  mismatch.index.resize(wrong.dim());
  for (int64_t axis = wrong.dim() - 1; axis >= 0; --axis) {
    mismatch.index[axis] = flat % wrong.size(axis);
    flat /= wrong.size(axis);
  }
  mismatch.expected = ElementAt(AsReal(expected), mismatch.index);
  mismatch.got = ElementAt(AsReal(got), mismatch.index);
  for (const at::Tensor& span : spans) {
    const at::Tensor on_host = span.cpu().contiguous();
    const std::string_view places(static_cast<const char*>(on_host.const_data_ptr()),
                                  on_host.numel());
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
