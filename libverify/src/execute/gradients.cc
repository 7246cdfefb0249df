#include "execute/gradients.h"

#include <c10/core/GradMode.h>
#include <c10/util/Type.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/function.h>

#include <typeinfo>

#include "execute/staging.h"
#include "tensors/tensors.h"

namespace assay::verify {
namespace {

using torch::autograd::Node;

// PyNode runs a torch.autograd.Function; CppNode runs its C++ counterpart.
bool IsUserDefined(const Node& node) {
  const std::string type = c10::demangle(typeid(node).name());
  return type == "torch::autograd::PyNode" || type.starts_with("torch::autograd::CppNode<");
}

bool HasOwnBackward(const std::vector<at::Tensor>& outputs) {
  std::set<const Node*> seen;
  std::vector<const Node*> pending;
  pending.reserve(outputs.size());
  for (const at::Tensor& output : outputs) pending.push_back(output.grad_fn().get());
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || !seen.insert(node).second) continue;
    if (IsUserDefined(*node)) return true;
    for (const auto& edge : node->next_edges()) pending.push_back(edge.function.get());
  }
  return false;
}

std::vector<at::Tensor> ParametersNamedIn(const Call& call, Module& module) {
  std::map<std::string, at::Tensor> live;
  for (const Weight& weight : module.Weights()) live[weight.name] = weight.value;
  std::vector<at::Tensor> parameters;
  for (const Weight& weight : call.weights) {
    if (weight.role == Weight::Role::kParameter && IsVariable(weight.value)) {
      parameters.push_back(live.at(weight.name));
    }
  }
  return parameters;
}

std::vector<at::Tensor> Gradients(const std::vector<at::Tensor>& outputs,
                                  const std::vector<at::Tensor>& cotangents,
                                  const std::vector<at::Tensor>& leaves) {
  std::vector<at::Tensor> roots;
  std::vector<at::Tensor> seeds;
  size_t next = 0;
  for (const at::Tensor& output : outputs) {
    if (!IsVariable(output) || next == cotangents.size()) continue;
    const at::Tensor& cotangent = cotangents[next++];
    if (!output.requires_grad()) continue;
    roots.push_back(output);
    seeds.push_back(CopyWithStrides(cotangent.to(output.device(), output.scalar_type())));
  }
  std::vector<at::Tensor> wanted;
  std::copy_if(leaves.begin(), leaves.end(), std::back_inserter(wanted),
               [](const at::Tensor& leaf) { return leaf.requires_grad(); });
  std::vector<at::Tensor> found(wanted.size());
  if (!roots.empty() && !wanted.empty()) {
    found = torch::autograd::grad(roots, wanted, seeds, /*retain_graph=*/false,
                                  /*create_graph=*/false, /*allow_unused=*/true);
  }
  std::vector<at::Tensor> gradients;
  next = 0;
  for (const at::Tensor& leaf : leaves) {
    const at::Tensor gradient = leaf.requires_grad() ? found[next++] : at::Tensor();
    gradients.push_back(gradient.defined() ? gradient : at::zeros_like(leaf));
  }
  return gradients;
}

}  // namespace

std::vector<at::Tensor> ForwardWithAutograd(Module& module, Arguments inputs, const Call& call,
                                            bool& own_backward) {
  const c10::AutoGradMode grad_mode(true);
  std::vector<at::Tensor> leaves;
  for (at::Tensor& input : inputs.tensors) {
    if (!IsVariable(input)) continue;
    leaves.push_back(input.requires_grad_());
    input = input.clone();  // A module may work in place, which autograd forbids on a leaf.
  }
  const std::vector<at::Tensor> outputs = module.Forward(inputs, call.random_state);
  own_backward = HasOwnBackward(outputs);
  if (call.autograd == Autograd::kInspect) return {};

  for (const at::Tensor& parameter : ParametersNamedIn(call, module)) leaves.push_back(parameter);
  return Gradients(outputs, call.cotangents, leaves);
}

}  // namespace assay::verify
