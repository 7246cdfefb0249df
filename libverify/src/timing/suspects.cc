#include "timing/suspects.h"

#include <numeric>

namespace assay::verify {
namespace {

constexpr int kFurthest = 3;
constexpr int kAtRandom = 3;
// Of an output's scale. No rounding explains more.
constexpr double kFar = 1.0 / 16;

// Each output's largest error and largest value, as lone elements on the device. Empty if the two
// cannot be compared so.
std::vector<at::Tensor> Gauges(const Reply& expected, const Reply& got) {
  if (!expected.ok() || !SameShapes(got, ValuesOf(expected)) || !got.HasAllData()) return {};
  std::vector<at::Tensor> gauges;
  for (size_t i = 0; i < got.outputs.size(); ++i) {
    const at::Tensor& wanted = expected.outputs[i].value;
    if (wanted.dtype() != got.outputs[i].value.dtype()) return {};
    if (wanted.numel() == 0) continue;
    gauges.push_back(Distance(wanted, got.outputs[i].value).max());
    // Any error in an integer is far.
    gauges.push_back(AsDouble(wanted).abs().nan_to_num_(0, 0, 0).max() *
                     (IsVariable(wanted) ? 1 : 0));
  }
  return gauges;
}

}  // namespace

std::set<int> Suspects(Oracle& oracle, const std::vector<TimedCall>& made) {
  const auto calls = static_cast<int>(made.size());
  std::vector<int> order(calls);
  std::iota(order.begin(), order.end(), 0);
  if (calls <= kFurthest + kAtRandom) return {order.begin(), order.end()};

  std::set<int> suspects;
  std::vector<at::Tensor> gauges;
  std::vector<int> call_of_output;
  const Probe& first = made.front().probe;
  oracle.WaitingOnce(first, [&] {
    for (int call = 0; call < calls; ++call) {
      const auto& [probe, got] = made[call];
      const std::vector<at::Tensor> found = Gauges(oracle.RunReference(probe), got);
      if (found.empty()) suspects.insert(call);
      gauges.insert(gauges.end(), found.begin(), found.end());
      call_of_output.resize(gauges.size() / 2, call);
    }
  });
  const std::vector<double> read = gauges.empty() ? std::vector<double>() : Read(std::move(gauges));
  std::vector<double> distances(calls);
  for (size_t output = 0; output < call_of_output.size(); ++output) {
    const int call = call_of_output[output];
    const double error = read[2 * output];
    const double scale = read[2 * output + 1];
    if (error == 0) continue;
    if (error <= kFar * scale) {
      distances[call] = std::max(distances[call], error / scale);
    } else {
      suspects.insert(call);
    }
  }
  std::ranges::stable_sort(order, std::greater(), [&](int call) { return distances[call]; });
  suspects.insert(order.begin(), order.begin() + kFurthest);
  for (int draw = 0; draw < kAtRandom; ++draw)
    suspects.insert(static_cast<int>(DeriveSeed(first.seed, c10::str("suspect-", draw)) % calls));
  return suspects;
}

}  // namespace assay::verify
