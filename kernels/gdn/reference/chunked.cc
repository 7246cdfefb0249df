#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_solve_triangular.h>

#include <limits>

#include "sequences.h"

namespace assay::gdn {
namespace {

constexpr int64_t kChunkTokens = 64;

// docs/gdn.md has the derivation. Advances `state`, and returns the chunk's outputs.
at::Tensor RunChunk(const Sequences& in, at::Tensor& state) {
  const int64_t tokens = in.k.size(2);
  const at::Tensor log_decay = in.g.cumsum(2);
  const at::Tensor last = log_decay.narrow(2, tokens - 1, 1);

  const at::Tensor is_future = in.k.new_ones({tokens, tokens}, at::kBool).triu(1).unsqueeze(-1);
  // [later, earlier, channel]. Masked before exp, which would overflow above the diagonal.
  const at::Tensor keys_seen = log_decay.unsqueeze(3)
                                   .sub(log_decay.unsqueeze(2))
                                   .masked_fill(is_future, -std::numeric_limits<double>::infinity())
                                   .exp()
                                   .mul(in.k.unsqueeze(2));
  const auto with_keys = [&](const at::Tensor& x) { return keys_seen.mul(x.unsqueeze(3)).sum(-1); };
  const auto from_state = [&](const at::Tensor& x) { return x.mul(log_decay.exp()).matmul(state); };

  at::Tensor u = in.w.mul(in.v);
  if (in.b.defined()) {
    const at::Tensor eraser = in.b.mul(in.k);
    u = at::linalg_solve_triangular(with_keys(eraser).tril(-1), u.sub(from_state(eraser)),
                                    /*upper=*/false, /*left=*/true, /*unitriangular=*/true);
  }
  at::Tensor o = from_state(in.q).add(with_keys(in.q).matmul(u));
  state = state.mul(last.exp().mT()).add(in.k.mul(last.sub(log_decay).exp()).mT().matmul(u));
  return o;
}

}  // namespace

Outputs Chunked(const Recurrence& recurrence) {
  const at::ScalarType dtype = recurrence.v.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
  return OverSequences(recurrence, dtype, [](const Sequences& in, at::Tensor state) {
    std::vector<at::Tensor> outputs;
    for (int64_t start = 0; start < in.k.size(2); start += kChunkTokens) {
      const auto own = [&](const at::Tensor& x) {
        return x.defined() ? x.slice(2, start, start + kChunkTokens) : x;
      };
      outputs.push_back(
          RunChunk({own(in.q), own(in.k), own(in.v), own(in.g), own(in.b), own(in.w)}, state));
    }
    return Outputs{at::cat(outputs, 2), state};
  });
}

}  // namespace assay::gdn
