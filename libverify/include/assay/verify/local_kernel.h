// A Kernel for modules that live in this process.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "assay/verify/kernel.h"

namespace assay::verify {

// Thrown by a module to say how it failed. Any other exception counts as Fault::kRaised.
struct ModuleError : std::runtime_error {
  ModuleError(Fault fault_kind, const std::string& message)
      : std::runtime_error(message), fault(fault_kind) {}

  Fault fault;
};

class Module {
 public:
  virtual ~Module() = default;

  // The live tensors that it holds, not copies.
  virtual std::vector<Weight> Weights() = 0;

  // Gives the named tensors these values. By default they are copied in place.
  virtual void Assign(const std::vector<Weight>& weights);

  // May change or return its inputs. PyTorch's generators are already seeded with `random_state`.
  virtual std::vector<at::Tensor> Forward(const Arguments& inputs, uint64_t random_state) = 0;
};

// Called with PyTorch's generators seeded from the setup. The factory applies Setup::dtype.
using ModuleFactory = std::function<std::unique_ptr<Module>(const Setup&)>;

class LocalKernel : public Kernel {
 public:
  LocalKernel(ModuleFactory factory, at::Device device);

  Reply Build(const Setup& setup, int64_t max_bytes) override;
  Reply Run(const Call& call) override;

 private:
  struct Instance {
    std::string key;
    std::unique_ptr<Module> module;
  };

  Module& ModuleFor(const Setup& setup);
  void Forward(Module& module, const Call& call, Reply& reply);
  void Remember(std::vector<at::Tensor> outputs);
  Reply Guarded(const std::function<void(Reply&)>& work);

  ModuleFactory factory_;
  at::Device device_;
  // The first module built stays live throughout; the rest follow, most recently used first.
  std::list<Instance> instances_;
  // Kept alive, so that only a module that reuses them can return their memory again.
  std::list<std::vector<at::Tensor>> earlier_outputs_;
};

// The stretch of storage from a tensor's first element to its last, as one axis.
at::Tensor StorageSpan(const at::Tensor& tensor);

// Whether PyTorch's allocator, CUDA or one of its libraries ran out of device memory.
bool IsOutOfMemory(const c10::Error& error);

// Waits for every stream of the device. Throws if its context is lost.
void Synchronize(at::Device device);

// Seeds PyTorch's default generators for the CPU and for the device.
void SeedGenerators(at::Device device, uint64_t seed);

}  // namespace assay::verify
