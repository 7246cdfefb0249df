#include <ATen/ops/stack.h>

#include "sequences.h"

namespace assay::gdn {

Outputs Oracle(const Recurrence& recurrence) {
  return OverSequences(recurrence, at::kDouble, [](const Sequences& in, at::Tensor state) {
    // One node of autograd for all tokens, where indexing would make a whole gradient for each.
    const auto rows = [](const at::Tensor& x) { return x.unsqueeze(-2).unbind(2); };
    const auto columns = [](const at::Tensor& x) { return x.unsqueeze(-1).unbind(2); };
    const std::vector<at::Tensor> query = rows(in.q);
    const std::vector<at::Tensor> key = columns(in.k);
    const std::vector<at::Tensor> decay = columns(in.g.exp());
    const std::vector<at::Tensor> eraser =
        in.b.defined() ? rows(in.b.mul(in.k)) : std::vector<at::Tensor>();
    const std::vector<at::Tensor> written = rows(in.w.mul(in.v));
    std::vector<at::Tensor> outputs;
    for (size_t token = 0; token < query.size(); ++token) {
      state = state.mul(decay[token]);
      at::Tensor update = written[token];
      if (!eraser.empty()) update = update.sub(eraser[token].matmul(state));
      state = state.add(key[token].mul(update));
      outputs.push_back(query[token].matmul(state).squeeze(-2));
    }
    return Outputs{at::stack(outputs, 2), state};
  });
}

}  // namespace assay::gdn
