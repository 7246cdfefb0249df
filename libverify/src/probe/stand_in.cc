#include "probe/stand_in.h"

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

int64_t ElementsOf(const Probe& probe, const Reply& reply) {
  int64_t elements = 0;
  for (const at::Tensor& input : probe.call.inputs.tensors) elements += input.numel();
  for (const Weight& weight : probe.call.weights) elements += weight.value.numel();
  for (const Output& output : reply.outputs) elements += output.value.numel();
  return elements;
}

std::optional<StandIn> FindStandIn(Oracle& oracle, Probe own, int64_t elements, int64_t limit) {
  std::optional<StandIn> found;
  const std::vector<int64_t> sizes = DistinctSizes(own.call.inputs);
  // Outermost first: the inner axes are the ones that kernels reduce over and tile.
  for (auto size = sizes.rbegin(); size != sizes.rend() && elements > limit; ++size) {
    const int64_t smallest = *size > kUsualTile ? kUsualTile : kSmallestBatch;
    for (int64_t half = *size / 2; half >= smallest && elements > limit / kMargin; half /= 2) {
      SizeChanges changes = found ? found->changes : SizeChanges();
      changes[*size] = half;
      own.name = "survey/" + NameOf({{*size, half}});
      const std::optional<Answered> cut = CutAndAnswered(oracle, own, changes);
      if (!cut) break;
      const int64_t fewer = ElementsOf(cut->probe, cut->reply);
      if (static_cast<double>(fewer) > (1 - kLeastSaving) * static_cast<double>(elements)) break;
      elements = fewer;
      found = {changes, cut->probe.call.setup, cut->probe.call.weights};
    }
  }
  return found;
}

std::string DescribeChanges(const SizeChanges& changes) {
  std::string text;
  for (const auto& [from, to] : changes)
    text += c10::str(text.empty() ? "" : " and ", from, " to ", to);
  return text;
}

}  // namespace assay::verify
