// The gated linear recurrence in plain LibTorch, on any device. Autograd gives its gradients.
// For each token:  S <- Diag(exp g) S,  S <- S + k (w v - S' (b k))',  o = S' (scale q).
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace assay::gdn {

struct Recurrence {
  // [B, T, H, K] twice, and [B, T, HV, V], where H divides HV.
  at::Tensor q;
  at::Tensor k;
  at::Tensor v;
  // [B, T, HV], or with a last axis of channels. Left undefined, they are 0, 0 and 1.
  at::Tensor g;
  at::Tensor b;
  at::Tensor w;
  // [sequences, HV, K, V]. Left undefined, it is zero.
  at::Tensor initial_state;
  // If given, B is 1 and sequence n is the tokens from offsets[n] up to offsets[n + 1].
  std::vector<int64_t> offsets;
  double scale = 1;
  // Whether q and k are first divided by sqrt(their squares' sum + 1e-6).
  bool normalize = false;
};

struct Outputs {
  // Zero for tokens in no sequence.
  at::Tensor o;
  at::Tensor final_state;
};

// Token by token, in fp64.
Outputs Oracle(const Recurrence& recurrence);

// By the kernels' algebra, 64 tokens at a time, in fp32 unless `v` is in fp64.
Outputs Chunked(const Recurrence& recurrence);

}  // namespace assay::gdn
