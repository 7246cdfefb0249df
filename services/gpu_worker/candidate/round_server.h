// The candidate's side of a timed round. remote_timer.h has the judge's.
#pragma once

#include "gpu_worker/candidate/candidate_server.h"
#include "gpu_worker/wire/tensors/tensor_pipe.h"

namespace assay::runner {

// Every tensor in the window starts at a multiple of this, as it would from PyTorch's allocator.
inline constexpr int64_t kTensorAlignment = 512;

constexpr int64_t RoundedUp(int64_t bytes, int64_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

class RoundServer {
 public:
  RoundServer(at::Tensor window, LoadableKernel& kernel)
      : window_(std::move(window)), kernel_(kernel) {}

  void Answer(const wire::Json& request, const verify::Call& call, TensorPipe& pipe);

 private:
  [[nodiscard]] at::Tensor Part(const wire::Json& stretch) const;
  [[nodiscard]] std::vector<verify::Arguments> InputsOf(const wire::Json& request) const;
  [[nodiscard]] int64_t OffsetOf(const at::Tensor& tensor) const;
  // Keeps the outputs, and copies to `spill` those that are not dense and in the window.
  void Gather(verify::Reply& reply, const at::Tensor& spill);
  [[nodiscard]] wire::Json DescribeOutputs() const;

  at::Tensor window_;
  LoadableKernel& kernel_;
  // Of the last round that made its calls.
  std::vector<at::Tensor> outputs_;
};

}  // namespace assay::runner
