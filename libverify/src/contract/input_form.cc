#include "contract/input_form.h"

namespace assay::verify {
namespace {

constexpr int64_t kSmallestTelling = 4;
constexpr int64_t kShortestTelling = 5;

bool IsSquare(const at::Tensor& input) {
  return IsVariable(input) && input.dim() >= 2 && input.size(-1) == input.size(-2);
}

}  // namespace

InputForm FormOf(const at::Tensor& input) {
  if (IsVariable(input) && input.dim() == 1 && input.numel() >= kShortestTelling) {
    return {.ascending = !Any(~(input.diff() > 0))};
  }
  if (!IsSquare(input) || input.size(-1) < kSmallestTelling || input.numel() == 0) return {};
  const auto differs = [&input](const at::Tensor& other) { return (input != other).any(); };
  const std::vector<double> seen = Read({differs(input.flatten()[0]), differs(input.triu()),
                                         differs(input.tril()), differs(input.mT())});
  if (seen[0] == 0) return {};
  return {.upper = seen[1] == 0, .lower = seen[2] == 0, .symmetric = seen[3] == 0};
}

std::vector<InputForm> FormsOf(const std::vector<at::Tensor>& inputs) {
  std::vector<InputForm> forms(inputs.size());
  std::transform(inputs.begin(), inputs.end(), forms.begin(), FormOf);
  if (forms.size() == 1) forms[0].ascending = false;
  return forms;
}

at::Tensor InForm(const at::Tensor& input, const InputForm& form) {
  if (form.ascending && input.dim() == 1) {
    // NaN has no place in an order.
    return std::get<0>(input.masked_fill(input.isnan(), 0).sort());
  }
  if (!IsSquare(input) || !(form.upper || form.lower || form.symmetric)) return input;
  at::Tensor formed = input;
  if (form.symmetric) formed = formed.triu() + formed.triu(1).mT();
  if (form.upper) formed = formed.triu();
  if (form.lower) formed = formed.tril();
  return at::zeros_like(input).copy_(formed);
}

}  // namespace assay::verify
