#include "input_form.h"

namespace assay::verify {
namespace {

constexpr int64_t kSmallestTelling = 4;

bool IsSquare(const at::Tensor& input) {
  return IsVariable(input) && input.dim() >= 2 && input.size(-1) == input.size(-2);
}

}  // namespace

MatrixForm FormOf(const at::Tensor& input) {
  if (!IsSquare(input) || input.size(-1) < kSmallestTelling || input.numel() == 0) return {};
  if (!Any(input != input.flatten()[0])) return {};
  return {.upper = input.equal(input.triu()),
          .lower = input.equal(input.tril()),
          .symmetric = input.equal(input.mT())};
}

at::Tensor InForm(const at::Tensor& input, const MatrixForm& form) {
  if (!IsSquare(input) || !(form.upper || form.lower || form.symmetric)) return input;
  at::Tensor formed = input;
  if (form.symmetric) formed = formed.triu() + formed.triu(1).mT();
  if (form.upper) formed = formed.triu();
  if (form.lower) formed = formed.tril();
  return at::zeros_like(input).copy_(formed);
}

bool IsPermutation(const at::Tensor& input) {
  const bool indices = input.scalar_type() == at::kLong || input.scalar_type() == at::kInt;
  if (!indices || input.dim() != 1 || input.numel() < kSmallestTelling) return false;
  const at::Tensor sorted = std::get<0>(input.sort());
  return sorted[0].item<int64_t>() == 0 && !Any(sorted.diff() != 1);
}

}  // namespace assay::verify
