#include "probe/cost.h"

#include "execute/operator_watch.h"

namespace assay::verify {
namespace {

// A probe copies and compares each element many times, and does each product three times.
constexpr double kMultiplicationsAnElement = 512;

double MultiplicationsIn(const Operation& operation, const at::Tensor& result) {
  const std::vector<at::Tensor>& operands = operation.arguments;
  if (operands.size() < 2 || operands[0].dim() == 0 || operands[1].dim() == 0) return 0;
  const auto count = [](const at::Tensor& tensor) { return static_cast<double>(tensor.numel()); };
  const auto per = [&](const at::Tensor& tensor, int64_t axis) {
    return count(tensor) / static_cast<double>(std::max<int64_t>(1, tensor.size(axis)));
  };
  const auto depth = [&](const at::Tensor& left) { return static_cast<double>(left.size(-1)); };
  const std::string& name = operation.name;
  if (name.starts_with("aten::conv_transpose")) return count(operands[0]) * per(operands[1], 0);
  if (name.starts_with("aten::conv")) return count(result) * per(operands[1], 0);
  if (name == "aten::addmm" || name == "aten::baddbmm") return count(result) * depth(operands[1]);
  if (name == "aten::linear" || name == "aten::matmul" || name == "aten::mm" || name == "aten::bmm")
    return count(result) * depth(operands[0]);
  if (name == "aten::scaled_dot_product_attention")
    return 2 * count(result) * static_cast<double>(operands[1].size(-2));
  if (name != "aten::lstm" && name != "aten::gru" && !name.starts_with("aten::rnn_")) return 0;
  double weights = 0;
  for (const at::Tensor& operand : operands) weights += operand.dim() == 2 ? count(operand) : 0;
  return per(operands[0], -1) * weights;
}

}  // namespace

int64_t CostOfProductsIn(at::Device device, const std::function<void()>& work) {
  double multiplications = 0;
  OperatorWatch watch(
      device, [](const Operation&) {},
      [&](const Operation& operation, const std::vector<at::Tensor>& results) {
        if (!results.empty()) multiplications += MultiplicationsIn(operation, results.front());
      });
  work();
  watch.Stop();
  return std::llround(multiplications / kMultiplicationsAnElement);
}

}  // namespace assay::verify
