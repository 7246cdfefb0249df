// Moves tensors into allocations with a guard zone at each end, and poisons those without values.
#pragma once

#include "assay/verify/local_kernel.h"
#include "execute/operator_watch.h"

namespace assay::verify {

// While one lives, it also takes in each tensor that an ATen operator makes on this thread, from
// Python or from C++. Memory that comes straight from the driver is beyond it, and so is
// what a CUDA graph's capture makes.
class GuardZones {
 public:
  // With `one_stream`, the module is known to use no other stream than the caller's.
  GuardZones(Poison poison, at::Device device, bool one_stream, FencedMemory fenced,
             const std::vector<at::Tensor>& inputs, const std::vector<Weight>& weights);
  GuardZones(const GuardZones&) = delete;
  GuardZones& operator=(const GuardZones&) = delete;
  // Gives the weights their own memory back, since a CUDA graph may hold its address.
  ~GuardZones();

  // Stops taking tensors in, and describes the first zone that was written to, if any was. The
  // caller has waited for any stream but the current one.
  std::string Inspect();

  // Under Poison::blame, whether the device first failed within one of PyTorch's operators.
  [[nodiscard]] bool library_faulted() const { return library_faulted_; }

 private:
  struct Block {
    // A zone, the tensor's storage, and a zone.
    at::Tensor bytes;
    int64_t payload = 0;
    uint16_t pattern = 0;
    std::string owner;
  };
  struct Loan {
    c10::Storage storage;
    at::DataPtr own_memory;
  };

  void AdoptResults(const Operation& operation, const std::vector<at::Tensor>& results);
  // Whether the device has failed since this was last asked.
  bool FailsNow();
  [[nodiscard]] bool CanAdopt(const at::Tensor& tensor) const;
  // Returns the memory that the tensor had.
  at::DataPtr Adopt(const at::Tensor& tensor, const std::string& origin, bool has_values);
  at::Tensor Fenced(int64_t bytes);
  at::Tensor Zoned(int64_t bytes, const std::string& owner);
  void InspectAndDrop(bool only_unused);

  Poison poison_;
  at::Device device_;
  bool one_stream_;
  FencedMemory fenced_;
  bool failed_ = false;
  bool library_faulted_ = false;
  int adopted_ = 0;
  int64_t bytes_since_sweep_ = 0;
  std::vector<Block> blocks_;
  std::vector<Loan> loans_;
  std::string damage_;
  std::optional<OperatorWatch> watch_;
};

}  // namespace assay::verify
