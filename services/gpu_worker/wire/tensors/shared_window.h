// Memory on the audit's device that judge and candidate both map.
#pragma once

#include <ATen/core/Tensor.h>

#include "base/files/descriptor.h"

namespace assay::runner {

class SharedWindow {
 public:
  // Holds most calls whole. Larger ones go through in pieces.
  static constexpr int64_t kDefaultBytes = int64_t{128} << 20;

  // On a GPU, both need the device's context to be current, and `bytes` a multiple of 2 MiB.
  static SharedWindow Create(at::Device device, int64_t bytes = kDefaultBytes);
  static SharedWindow Open(at::Device device, wire::Descriptor handle,
                           int64_t bytes = kDefaultBytes);

  // For Open in the other process.
  [[nodiscard]] int handle() const { return handle_.get(); }
  // One axis of uint8. The other process may change it at any time.
  [[nodiscard]] const at::Tensor& bytes() const { return bytes_; }
  // The part that messages use. Any more is for timed calls.
  [[nodiscard]] at::Tensor pipe_bytes() const { return bytes_.slice(0, 0, kDefaultBytes); }

 private:
  SharedWindow(wire::Descriptor handle, at::Tensor bytes)
      : handle_(std::move(handle)), bytes_(std::move(bytes)) {}

  wire::Descriptor handle_;
  at::Tensor bytes_;
};

}  // namespace assay::runner
