#include "contract/integer_inputs.h"

namespace assay::verify {
namespace {

// Fewer elements would too often be sorted or distinct by chance.
constexpr int64_t kFewestTelling = 4;
// Among more values than this, a repeat is too rare to matter.
constexpr int64_t kMostValuesDealt = int64_t{1} << 22;

at::Tensor Sorted(const at::Tensor& tensor) { return std::get<0>(tensor.flatten().sort()); }

bool IsDistinct(const at::Tensor& tensor) { return !Any(Sorted(tensor).diff() == 0); }

// Values that could index a shrinking axis, or be lengths along it, stay so.
at::Tensor Inside(const at::Tensor& values, int64_t lowest, int64_t highest, int64_t from,
                  int64_t to) {
  if (highest > from || to >= from) return values;
  const int64_t top = highest == from ? to : to - 1;
  const int64_t bottom = lowest > 0 && top > 0 ? 1 : 0;
  return (values - bottom).remainder(top - bottom + 1) + bottom;
}

// Offsets keep their first and last value, and an end that is an axis's size moves with it.
at::Tensor AsOffsets(const at::Tensor& own, const at::Tensor& taken, const SizeChanges& changes) {
  at::Tensor offsets = Sorted(taken);
  offsets[-1].copy_(own[-1]);
  offsets[0].copy_(own[0]);
  const auto end = own[-1].item<int64_t>();
  if (changes.contains(end)) return (offsets * changes.at(end)).div(end, "floor");
  for (const auto& [from, to] : changes) {
    if (to < from && end < from) offsets = offsets.clamp_max(to - 1);
  }
  return offsets;
}

}  // namespace

std::optional<at::Tensor> Refitted(const at::Tensor& own, const at::Tensor& taken,
                                   const SizeChanges& changes, Randomness& random) {
  if (!IsInteger(own) || taken.numel() == 0) return taken;
  const at::Tensor wide = own.to(at::kLong);
  const auto lowest = wide.min().item<int64_t>();
  const auto highest = wide.max().item<int64_t>();
  if (lowest < 0) return taken;
  if (std::ranges::any_of(changes, [](const auto& change) { return change.second == 0; }))
    return std::nullopt;

  const bool list = own.dim() == 1 && own.numel() >= kFewestTelling && highest > lowest;
  const bool sorted = list && !Any(wide.diff() < 0);
  const bool distinct = list && IsDistinct(wide);
  if (distinct && highest == own.numel() - 1 && taken.numel() != own.numel()) {
    const at::Tensor order = random.Normal(taken.sizes()).argsort().to(own.dtype());
    return sorted ? Sorted(order) : order;
  }

  at::Tensor values = taken.to(at::kLong);
  int64_t bound = highest + 1;
  if (sorted) {
    values = AsOffsets(wide, values, changes);
    // An empty segment is more than such a task asks for.
    if (distinct && !IsDistinct(values)) return std::nullopt;
    return values.to(own.dtype());
  }
  for (const auto& [from, to] : changes) {
    values = Inside(values, lowest, highest, from, to);
    if (highest <= from && to < from) bound = std::min(bound, to);
  }
  if (distinct && !IsDistinct(values) && bound <= kMostValuesDealt) {
    const int64_t bottom = std::min<int64_t>(lowest, 1);
    if (bound - bottom < values.numel()) return std::nullopt;
    values = random.Normal({bound - bottom}).argsort().narrow(0, 0, values.numel()) + bottom;
  }
  return values.to(own.device(), own.scalar_type());
}

}  // namespace assay::verify
