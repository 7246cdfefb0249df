// The values that a contract lets a tensor hold.
#pragma once

#include "contract/terms.h"

namespace assay::verify {

std::vector<std::string> DomainNames();

// The domain of a triangular, symmetric or sorted tensor. Empty for any other, and for one so small
// or so even that it could be so by chance.
std::string FormOf(const at::Tensor& input);

// Whether the domain is one of square matrices, in the last two axes.
bool IsOfSquares(const std::string& domain);

// The least and greatest value that the rules allow, if they give either.
std::optional<std::pair<double, double>> BoundsOf(const Argument& rules, const Sizes& sizes);

// The tensor brought inside the rules, or itself if they say nothing.
at::Tensor Conformed(const Argument& rules, const Sizes& sizes, const at::Tensor& input);

// Whether keeping to one of the rules may break another, so that Conformed need not hold.
inline bool MayClash(const Argument& rules) {
  return !rules.domain.empty() && !rules.range.empty();
}

// But for rounding.
bool Holds(const Argument& rules, const Sizes& sizes, const at::Tensor& input);

}  // namespace assay::verify
