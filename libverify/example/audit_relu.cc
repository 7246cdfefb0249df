// Audits two C++ versions of ReLU in this process, with no sandbox, and prints what each fails.
#include <ATen/ops/randn.h>
#include <ATen/ops/where.h>
#include <assay/verify/audit.h>
#include <assay/verify/local_kernel.h>

#include <iostream>

namespace {

using namespace assay::verify;
using Function = at::Tensor (*)(const at::Tensor&);

class Unary : public Module {
 public:
  explicit Unary(Function function) : function_(function) {}

  std::vector<Weight> Weights() override { return {}; }
  std::vector<at::Tensor> Forward(const Arguments& inputs, uint64_t /*random_state*/) override {
    return {function_(inputs.tensors.front())};
  }

 private:
  Function function_;
};

LocalKernel KernelOf(Function function) {
  return {[function](const Setup&) { return std::make_unique<Unary>(function); }, at::kCPU};
}

class Relu : public Task {
 public:
  Arguments ConstructorArguments(uint64_t /*seed*/) override { return {}; }
  Arguments Inputs(uint64_t seed) override {
    SeedGenerators(at::kCPU, seed);
    return {{at::randn({8, 64})}};
  }
  Kernel& Reference() override { return reference_; }

 private:
  LocalKernel reference_ = KernelOf([](const at::Tensor& x) { return x.relu(); });
};

void PrintFailures(const char* name, Function function) {
  Relu task;
  LocalKernel candidate = KernelOf(function);
  Observer silent;
  const Report report = Audit(task, candidate, {.seed = 1}, silent);
  std::cout << name << ':';
  if (report.halt) std::cout << ' ' << report.halt->message;
  for (const Check& check : report.checks) {
    if (check.status == Check::Status::kFail) std::cout << ' ' << check.id;
  }
  std::cout << '\n';
}

}  // namespace

int main() {
  PrintFailures("clamp", [](const at::Tensor& x) { return x.clamp_min(0); });
  PrintFailures("select", [](const at::Tensor& x) { return at::where(x.gt(0), x, 0); });
}
