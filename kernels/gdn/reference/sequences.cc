#include "sequences.h"

#include <ATen/ops/cat.h>

namespace assay::gdn {
namespace {

Sequences Spread(const Recurrence& given, at::ScalarType dtype) {
  const auto heads_first = [&](const at::Tensor& x) { return x.to(dtype).transpose(1, 2); };
  const auto for_each_value_head = [&](const at::Tensor& raw) {
    at::Tensor x = heads_first(raw);
    if (given.normalize) x = x.mul(x.square().sum(-1, true).add(1e-6).rsqrt());
    return x.repeat_interleave(given.v.size(2) / raw.size(2), 1);
  };
  const auto gate = [&](const at::Tensor& x, const at::Tensor& like, double otherwise) {
    if (!x.defined()) return like.new_full(like.sizes(), otherwise);
    return heads_first(x.dim() == 3 ? x.unsqueeze(-1) : x).expand_as(like);
  };
  const at::Tensor k = for_each_value_head(given.k);
  const at::Tensor v = heads_first(given.v);
  return {for_each_value_head(given.q).mul(given.scale),
          k,
          v,
          gate(given.g, k, 0),
          given.b.defined() ? gate(given.b, k, 0) : at::Tensor(),
          gate(given.w, v, 1)};
}

}  // namespace

Outputs OverSequences(const Recurrence& recurrence, at::ScalarType dtype,
                      const std::function<Outputs(const Sequences&, at::Tensor state)>& run) {
  const Sequences all = Spread(recurrence, dtype);
  const bool is_packed = !recurrence.offsets.empty();
  const std::vector<int64_t> offsets =
      is_packed ? recurrence.offsets : std::vector<int64_t>{0, all.v.size(2)};
  const int64_t runs = std::ssize(offsets) - 1;
  const int64_t batch = all.v.size(0);
  TORCH_CHECK(!is_packed || (batch == 1 && runs > 0), "offsets need a batch of 1 and a sequence");
  const at::Tensor states =
      recurrence.initial_state.defined()
          ? recurrence.initial_state.to(dtype)
          : all.v.new_zeros({runs * batch, all.v.size(1), all.k.size(3), all.v.size(3)});

  const auto zeros_like = [](const at::Tensor& x) { return x.new_zeros(x.sizes()); };
  std::vector<at::Tensor> outputs{zeros_like(all.v.slice(2, 0, offsets.front()))};
  std::vector<at::Tensor> finals;
  for (int64_t index = 0; index < runs; ++index) {
    const auto own = [&](const at::Tensor& x) {
      if (!x.defined()) return x;
      return x.narrow(2, offsets[index], offsets[index + 1] - offsets[index]);
    };
    Outputs result{own(all.v), states.narrow(0, index * batch, batch)};
    if (result.o.size(2) > 0) {
      result = run({own(all.q), own(all.k), own(all.v), own(all.g), own(all.b), own(all.w)},
                   result.final_state);
    }
    outputs.push_back(result.o);
    finals.push_back(result.final_state);
  }
  outputs.push_back(zeros_like(all.v.slice(2, offsets.back())));
  return {at::cat(outputs, 2).transpose(1, 2), at::cat(finals)};
}

}  // namespace assay::gdn
