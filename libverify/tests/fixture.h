// Tasks and candidates written as C++ lambdas.
#pragma once

#include <ATen/ops/rand.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "assay/verify/audit.h"
#include "assay/verify/local_kernel.h"
#include "assay/verify/replay.h"
#include "tensors/tensors.h"

namespace assay::verify {

using at::Tensor;
using Tensors = std::vector<Tensor>;
using Kind = Finding::Kind;
using Status = Check::Status;
using testing::HasSubstr;

// From the inputs, followed by the weights, to the outputs.
using Function = std::function<Tensors(const Tensors&)>;

struct Program {
  Function function;
  std::function<std::vector<Weight>(const Setup&)> weights;
};

struct Problem {
  Program reference;
  std::function<Tensors()> inputs;
  std::string constructor = "[]";
  Declaration declared;
};

Program Unary(const std::function<Tensor(const Tensor&)>& function);
std::function<Tensors()> Normal(const std::vector<int64_t>& shape);
std::function<Tensors()> Positive(const std::vector<int64_t>& shape);

// Runs a program, and can alter its replies to act what only a GPU or another process does.
class TestKernel : public LocalKernel {
 public:
  explicit TestKernel(const Program& program, std::function<void(const Call&, Reply&)> edit = {});
  Reply Run(const Call& call) override;

 private:
  std::function<void(const Call&, Reply&)> edit_;
};

class ProblemTask : public Task {
 public:
  explicit ProblemTask(const Problem& problem) : problem_(problem), reference_(problem.reference) {}

  Arguments ConstructorArguments(uint64_t /*seed*/) override { return {{}, problem_.constructor}; }
  Arguments Inputs(uint64_t seed) override {
    SeedGenerators(at::kCPU, seed);
    return {problem_.inputs()};
  }
  Kernel& Reference() override { return reference_; }
  Declaration Declared() override { return problem_.declared; }

 private:
  const Problem& problem_;
  TestKernel reference_;
};

Report AuditAll(const Problem& problem, Kernel& candidate, const AuditOptions& options = {});
Report AuditAll(const Problem& problem, const Program& candidate, const AuditOptions& options = {});

Check RunGate(const std::string& id, const Problem& problem, Kernel& candidate,
              AuditOptions options = {});
Check RunGate(const std::string& id, const Problem& problem, const Program& candidate);

// The probe's name starts with its check's id.
std::optional<Counterexample> ReplayOn(const Problem& problem, const Program& candidate,
                                       const std::string& probe, uint64_t seed = 0);

testing::AssertionResult Passed(const Check& check);
testing::AssertionResult FailedWith(const Check& check, Kind kind);

// Whether it failed, and first on a probe whose name has these words.
testing::AssertionResult FailedOn(const Check& check, const std::string& probe);

// The first number among a constructor's arguments.
double FirstNumber(const Setup& setup);

// Adds the columns one by one, rounding to `accumulator` after each.
Tensor SerialRowSum(const Tensor& x, at::ScalarType accumulator);

}  // namespace assay::verify
