#include "probe/stand_in.h"

#include <ranges>

#include "probe/cost.h"
#include "probe/resize.h"

namespace assay::verify {
namespace {

// An axis that had several of the usual tiles keeps one, since kernels often need whole ones.
constexpr int64_t kUsualTile = 128;
constexpr int64_t kSmallestBatch = 4;
// Once an axis is being cut, it may as well make the probes quick.
constexpr int64_t kMargin = 4;
// A step that saves less is not worth the change of shape.
constexpr double kLeastSaving = 0.1;

}  // namespace

std::optional<StandIn> FindStandIn(Oracle& oracle, Probe own, int64_t cost, int64_t limit) {
  std::optional<StandIn> found;
  const Axes axes = own.axes();
  // Outermost first: the inner axes are the ones that kernels reduce over and tile.
  for (const std::string& axis : axes.free() | std::views::reverse) {
    if (cost <= limit) break;
    if (axes.IsWidth(axis)) continue;
    const int64_t size = axes.sizes().at(axis);
    const int64_t smallest = size > kUsualTile ? kUsualTile : kSmallestBatch;
    for (int64_t half = size / 2; half >= smallest && cost > limit / kMargin; half /= 2) {
      Sizes changes = axes.Toward(axis, half);
      own.name = "survey/" + axes.NameOf(changes);
      if (changes.empty()) break;
      if (found) changes.insert(found->changes.begin(), found->changes.end());
      std::optional<Answered> cut;
      const int64_t products = CostOfProductsIn(
          own.device, [&] { cut = AnsweredAt(oracle, own, changes, Data::kFirst); });
      if (!cut) break;
      const int64_t lower = ElementsOf(cut->probe, cut->reply) + products;
      if (static_cast<double>(lower) > (1 - kLeastSaving) * static_cast<double>(cost)) break;
      cost = lower;
      found = {changes, cut->probe.call.setup, cut->probe.call.weights};
    }
  }
  return found;
}

std::string DescribeChanges(const Sizes& before, const Sizes& changes) {
  std::string text;
  for (const auto& [axis, size] : changes)
    text += c10::str(text.empty() ? "" : " and ", before.at(axis), " to ", size);
  return text;
}

}  // namespace assay::verify
