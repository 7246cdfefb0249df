// Messages with tensors: JSON over a channel, and the data through a shared window.
#pragma once

#include <ATen/core/Tensor.h>

#include <limits>
#include <vector>

#include "gpu_worker/wire/channel.h"

namespace assay::runner {

[[noreturn]] inline void Malformed(const std::string& what) {
  throw wire::ChannelError(wire::ChannelError::Cause::kMalformed, what);
}

struct Parcel {
  wire::Json header;
  std::vector<at::Tensor> tensors;
};

inline constexpr int64_t kAnySize = std::numeric_limits<int64_t>::max();

// Throws wire::ChannelError for any other value. Json would convert 1e300, which is undefined.
int64_t Integer(const wire::Json& value);

// A tensor's dtype and shape, and a meta tensor with them. The second throws wire::ChannelError or
// wire::Json::exception.
wire::Json Outline(const at::Tensor& tensor);
at::Tensor FromOutline(const wire::Json& description);

// Any byte but 0 or 1 in a bool is undefined behaviour.
at::Tensor Sanitized(const at::Tensor& tensor);

// The two ends take turns. Each works out for itself where a tensor lies in the window, so no
// offset is ever taken from the other. Methods throw wire::ChannelError.
class TensorPipe {
 public:
  // `patience_seconds` bounds each wait for the other end; 0 waits for ever.
  TensorPipe(wire::Channel& channel, at::Tensor window, double patience_seconds);

  // Tensors that would take the total past `max_bytes` go without their data.
  void Send(const Parcel& parcel, int64_t max_bytes = kAnySize);

  // Starts to copy the tensors of a later parcel to the window, unless they would overfill it. It
  // must be this end's turn. Returns whether it did.
  bool Place(const std::vector<at::Tensor>& tensors);
  // For a parcel whose tensors have been placed since the last message in either direction.
  void SendPlaced(const Parcel& parcel);

  // The tensors are private, contiguous copies, or meta tensors where no data was sent. The
  // copying may still be under way on the current stream.
  Parcel Receive(int64_t max_bytes = kAnySize);

 private:
  [[nodiscard]] wire::Deadline NextDeadline() const;

  // Pairs each stretch of the tensors' bytes with its place in the window, and calls `turn_over`
  // when the window is used up and more is to come.
  void ForEachPiece(
      const std::vector<at::Tensor>& tensors,
      const std::function<void(const at::Tensor& own, const at::Tensor& shared)>& copy,
      const std::function<void()>& turn_over) const;

  wire::Channel& channel_;
  at::Tensor window_;
  double patience_seconds_;
};

}  // namespace assay::runner
