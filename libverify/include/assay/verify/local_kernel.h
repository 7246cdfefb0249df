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

  // Gets ready to be called on each of these in turn. The result does that with as little else as
  // it can, and returns all the outputs.
  virtual std::function<std::vector<at::Tensor>()> Arm(const std::vector<Arguments>& inputs,
                                                       uint64_t random_state);
};

// Called with PyTorch's generators seeded from the setup. The factory applies Setup::dtype.
using ModuleFactory = std::function<std::unique_ptr<Module>(const Setup&)>;

// At least so many bytes, with unmapped addresses at both ends. Undefined if there are none to
// spare.
using FencedMemory = std::function<at::Tensor(int64_t bytes)>;

// Whoever sees launches calls this just before each, for Call::tracing. A library's is not `own`.
void NoteLaunch(bool own);

struct TraceMemory;

class LocalKernel : public Kernel {
 public:
  LocalKernel(ModuleFactory factory, at::Device device, FencedMemory fenced = {});

  Reply Build(const Setup& setup, int64_t max_bytes) override;
  Reply Run(const Call& call) override;
  [[nodiscard]] bool WidensInputs() const override { return true; }

  // Calls the module on each of `inputs` themselves, once `await_start` has returned. The outputs
  // are the module's own tensors, and the device may still be writing them.
  Reply RunEach(const Call& call, const std::vector<Arguments>& inputs,
                const std::function<void()>& await_start);

  // Spares the wait for the device before each call, which only other streams need.
  void AssumeOneStream() { one_stream_ = true; }

 private:
  struct Instance {
    std::string key;
    std::unique_ptr<Module> module;
  };

  Module& ModuleFor(const Setup& setup);
  void Forward(Module& module, const Call& call, Reply& reply);
  void Remember(std::vector<at::Tensor> outputs);

  ModuleFactory factory_;
  at::Device device_;
  FencedMemory fenced_;
  bool one_stream_ = false;
  std::shared_ptr<TraceMemory> last_trace_;
  // The first module built stays live throughout; the rest follow, most recently used first.
  std::list<Instance> instances_;
  // Kept alive, so that only a module that reuses them can return their memory again.
  std::list<std::vector<at::Tensor>> earlier_outputs_;
};

// Does the work without autograd, and turns what it throws into Reply::fault.
Reply Guarded(at::Device device, const std::function<void(Reply&)>& work);

// The stretch of storage from a tensor's first element to its last, as one axis.
at::Tensor StorageSpan(const at::Tensor& tensor);

// Whether PyTorch's allocator, CUDA or one of its libraries ran out of device memory.
bool IsOutOfMemory(const c10::Error& error);

// Waits for every stream of the device. Throws if its context is lost.
void Synchronize(at::Device device);

// The same, but it sleeps meanwhile, and so may return a little late.
void Await(at::Device device);

// Returns to the driver what PyTorch's allocator keeps for later, if that is much.
void GiveBackIdleMemory(at::Device device);

// Seeds PyTorch's default generators for the CPU and for the device.
void SeedGenerators(at::Device device, uint64_t seed);

}  // namespace assay::verify
