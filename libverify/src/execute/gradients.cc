#include "execute/gradients.h"

#include <c10/core/AutogradState.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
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

// The outputs that have a graph, and a copy of the cotangent of each.
struct Roots {
  std::vector<at::Tensor> outputs;
  std::vector<at::Tensor> cotangents;
};

Roots RootsAmong(const std::vector<at::Tensor>& outputs,
                 const std::vector<at::Tensor>& cotangents) {
  Roots roots;
  size_t next = 0;
  for (const at::Tensor& output : outputs) {
    if (!IsVariable(output) || next == cotangents.size()) continue;
    const at::Tensor& cotangent = cotangents[next++];
    if (!output.requires_grad()) continue;
    roots.outputs.push_back(output);
    roots.cotangents.push_back(
        CopyWithStrides(cotangent.to(output.device(), output.scalar_type())));
  }
  return roots;
}

std::vector<at::Tensor> Gradients(const Roots& roots, const std::vector<at::Tensor>& leaves,
                                  bool retain_graph) {
  std::vector<at::Tensor> wanted;
  std::copy_if(leaves.begin(), leaves.end(), std::back_inserter(wanted),
               [](const at::Tensor& leaf) { return leaf.requires_grad(); });
  std::vector<at::Tensor> found(wanted.size());
  if (!roots.outputs.empty() && !wanted.empty()) {
    found = torch::autograd::grad(roots.outputs, wanted, roots.cotangents, retain_graph,
                                  /*create_graph=*/false, /*allow_unused=*/true);
  }
  std::vector<at::Tensor> gradients;
  size_t next = 0;
  for (const at::Tensor& leaf : leaves) {
    const at::Tensor gradient = leaf.requires_grad() ? found[next++] : at::Tensor();
    gradients.push_back(gradient.defined() ? gradient : at::zeros_like(leaf));
  }
  return gradients;
}

// Runs the backward, and names the first of these tensors that it changes.
std::string FirstOverwritten(const std::vector<Weight>& watched,
                             const std::function<void()>& backward) {
  std::vector<at::Tensor> changed;
  changed.reserve(watched.size());
  for (const Weight& tensor : watched) changed.push_back(tensor.value.detach().clone());
  backward();
  for (size_t i = 0; i < watched.size(); ++i) {
    if (Any(BitsDiffer(changed[i], watched[i].value.detach()))) return watched[i].name;
  }
  return "";
}

// What the caller still holds while the backward runs.
std::vector<Weight> CallersTensors(const Arguments& inputs, const Roots& roots, Module& module) {
  std::vector<Weight> held = module.Weights();
  std::erase_if(held, [](const Weight& weight) { return weight.role != Weight::Role::kParameter; });
  for (const auto& [stem, tensors] :
       {std::pair("the incoming gradient of output ", &roots.cotangents),
        {"input ", &inputs.tensors},
        {"output ", &roots.outputs}}) {
    for (size_t i = 0; i < tensors->size(); ++i)
      held.push_back({.name = c10::str(stem, i), .value = (*tensors)[i]});
  }
  return held;
}

}  // namespace

std::vector<at::Tensor> ForwardWithAutograd(Module& module, Arguments inputs, const Call& call,
                                            Reply& reply) {
  const c10::AutoGradMode grad_mode(true);
  std::vector<at::Tensor> leaves;
  for (at::Tensor& input : inputs.tensors) {
    if (!IsVariable(input)) continue;
    leaves.push_back(input.requires_grad_());
    input = input.clone();  // A module may work in place, which autograd forbids on a leaf.
  }
  const std::vector<at::Tensor> outputs = module.Forward(inputs, call.random_state);
  reply.own_backward = HasOwnBackward(outputs);
  if (call.autograd == Autograd::kInspect) return {};

  // Guard zones see only this thread's operators.
  c10::AutogradState& state = c10::AutogradState::get_tls_state();
  const auto restore = c10::make_scope_exit([&state, was = state.get_multithreading_enabled()] {
    state.set_multithreading_enabled(was);
  });
  if (call.circumstances.poison) state.set_multithreading_enabled(false);

  for (const at::Tensor& parameter : ParametersNamedIn(call, module)) leaves.push_back(parameter);
  const Roots roots = RootsAmong(outputs, call.cotangents);
  if (call.circumstances.backward_twice) {
    std::vector<at::Tensor> first;
    reply.overwritten = FirstOverwritten(CallersTensors(inputs, roots, module), [&] {
      first = Gradients(roots, leaves, /*retain_graph=*/true);
    });
    if (!reply.overwritten.empty()) return first;
  }
  return Gradients(roots, leaves, /*retain_graph=*/false);
}

}  // namespace assay::verify
