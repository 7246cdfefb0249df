#include "contract/domain.h"

#include <ranges>

#include "contract/axes.h"
#include "tensors/pieces.h"

namespace assay::verify {
namespace {

constexpr int64_t kSmallestTelling = 4;
constexpr int64_t kShortestTelling = 5;

at::Tensor Magnitudes(const at::Tensor& x) { return x.abs().masked_fill(x == 0, 1); }

// A row of zeros has no direction, so it becomes an even one.
at::Tensor Normalized(const at::Tensor& values, double order) {
  const at::Tensor rows = AsDouble(values);
  const at::Tensor filled = rows + ~(rows != 0).any(-1, true);
  return filled / filled.norm(order, -1, true);
}

at::Tensor AsItIs(const at::Tensor& x) { return x; }

struct Domain {
  const char* name;
  at::Tensor (*conform)(const at::Tensor&);
  bool of_squares = false;
};

// The forms are inferred in this order.
constexpr std::array kDomains{
    Domain{"diagonal", [](const at::Tensor& x) { return x.triu().tril(); }, true},
    Domain{"upper_triangular", [](const at::Tensor& x) { return x.triu(); }, true},
    Domain{"lower_triangular", [](const at::Tensor& x) { return x.tril(); }, true},
    Domain{"symmetric", [](const at::Tensor& x) { return x.triu() + x.triu(1).mT(); }, true},
    // NaN has no place in an order.
    Domain{"sorted",
           [](const at::Tensor& x) { return std::get<0>(x.masked_fill(x.isnan(), 0).sort()); }},
    Domain{"positive", Magnitudes},
    Domain{"negative", [](const at::Tensor& x) { return -Magnitudes(x); }},
    Domain{"nonnegative", [](const at::Tensor& x) { return x.abs(); }},
    Domain{"nonpositive", [](const at::Tensor& x) { return -x.abs(); }},
    Domain{"probabilities", [](const at::Tensor& x) { return Normalized(x.abs(), 1); }},
    Domain{"unit_norm", [](const at::Tensor& x) { return Normalized(x, 2); }},
    Domain{"offsets", AsItIs},
    Domain{"counts", AsItIs},
    Domain{"rows", AsItIs},
    Domain{kAsDrawn, AsItIs},
};

const Domain* DomainNamed(const std::string& name) {
  const auto* found = std::ranges::find(kDomains, name, &Domain::name);
  return found == kDomains.end() ? nullptr : found;
}

bool IsSquare(const at::Tensor& input) {
  return input.dim() >= 2 && input.size(-1) == input.size(-2);
}

// The nearest finite number of the tensor's dtype on that side of the bound.
double RoundedToward(double bound, double side, const at::Tensor& like) {
  const auto as_tensor = [&](double value) { return at::empty({}, like.dtype()).fill_(value); };
  const double largest = FormatOf(like.scalar_type()).largest;
  const double inside = std::clamp(bound, -largest, largest);
  const auto nearest = as_tensor(inside).item<double>();
  if (nearest == inside || (nearest > inside) == (side > 0)) return nearest;
  return as_tensor(nearest).nextafter(as_tensor(side)).item<double>();
}

// Integers wrap round, so that they stay spread out.
at::Tensor Bounded(const at::Tensor& values, double least, double greatest) {
  if (IsVariable(values)) {
    return values.clamp(RoundedToward(least, HUGE_VAL, values),
                        RoundedToward(greatest, -HUGE_VAL, values));
  }
  const at::Tensor wide = AsDouble(values);
  const double first = std::ceil(least);
  const double count = std::floor(greatest) - first + 1;
  const at::Tensor wrapped = std::isfinite(count) ? (wide - first).remainder(count) + first
                                                  : wide.clamp(first, std::floor(greatest));
  return at::where((wide < least) | (wide > greatest), wrapped.to(at::kLong), values.to(at::kLong))
      .to(values.dtype());
}

}  // namespace

std::vector<std::string> DomainNames() {
  const auto names = kDomains | std::views::transform(&Domain::name);
  return {names.begin(), names.end()};
}

std::string FormOf(const at::Tensor& input) {
  if (!IsVariable(input) || input.numel() < kShortestTelling) return "";
  if (input.dim() == 1) return Any(~(input.diff() > 0)) ? "" : "sorted";
  if (!IsSquare(input) || input.size(-1) < kSmallestTelling) return "";
  const auto differs = [&input](const at::Tensor& other) { return (input != other).any(); };
  const std::vector<double> seen = Read({differs(input.flatten()[0]), differs(input.triu()),
                                         differs(input.tril()), differs(input.mT())});
  if (seen[0] == 0) return "";
  if (seen[1] == 0) return seen[2] == 0 ? "diagonal" : "upper_triangular";
  if (seen[2] == 0) return "lower_triangular";
  return seen[3] == 0 ? "symmetric" : "";
}

bool IsOfSquares(const std::string& domain) {
  return DomainNamed(domain) != nullptr && DomainNamed(domain)->of_squares;
}

std::optional<std::pair<double, double>> BoundsOf(const Argument& rules, const Sizes& sizes) {
  const std::optional<int64_t> size =
      SizeOf(rules.index_into.empty() ? rules.length_of : rules.index_into, sizes);
  if (!size && rules.range.empty()) return std::nullopt;
  std::pair bounds(0.0, HUGE_VAL);
  if (!rules.range.empty()) bounds = {rules.range[0], rules.range[1]};
  if (size) {
    bounds.second =
        std::min(bounds.second, static_cast<double>(*size - (rules.index_into.empty() ? 0 : 1)));
    bounds.first = std::min(bounds.first, bounds.second);
  }
  return bounds;
}

at::Tensor Conformed(const Argument& rules, const Sizes& sizes, const at::Tensor& input) {
  if ((!IsVariable(input) && !IsInteger(input)) || input.numel() == 0) return input;
  at::Tensor values = input;
  if (rules.finite == true && IsVariable(input)) values = values.nan_to_num();
  const Domain* domain = DomainNamed(rules.domain);
  if (domain != nullptr && (!domain->of_squares || IsSquare(input)))
    values = domain->conform(values).to(input.dtype());
  if (const auto bounds = BoundsOf(rules, sizes))
    values = Bounded(values, bounds->first, bounds->second);
  if (values.is_same(input)) return input;
  if (rules.ignore) values = at::where(AsDouble(input) == *rules.ignore, input, values);
  return values.strides() == input.strides() ? values : at::zeros_like(input).copy_(values);
}

bool Holds(const Argument& rules, const Sizes& sizes, const at::Tensor& input) {
  if (IsOfSquares(rules.domain) && !IsSquare(input)) return false;
  constexpr double kLeastSlack = 1e-4;
  const double slack =
      IsVariable(input) ? std::max(kLeastSlack, 2 * FormatOf(input.scalar_type()).epsilon) : 0;
  const auto keeps = [&](const Argument& part) {
    const at::Tensor conformed = Conformed(part, sizes, input);
    if (conformed.is_same(input)) return true;
    const double allowed = slack * Scale(input);
    return !Any(ByPieces({conformed, input}, [&](const Piece& piece) {
      return Distance(piece[0], piece[1]) > allowed;
    }));
  };
  return keeps(rules) &&
         (!MayClash(rules) || keeps({.domain = rules.domain, .ignore = rules.ignore}));
}

}  // namespace assay::verify
