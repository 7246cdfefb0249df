#include "fixture.h"

namespace assay::verify {
namespace {

class ProgramModule : public Module {
 public:
  ProgramModule(const Program& program, const Setup& setup) : function_(program.function) {
    if (program.weights) weights_ = program.weights(setup);
    for (Weight& weight : weights_) {
      if (setup.dtype && (weight.role != Weight::Role::kAttribute || setup.dtype == at::kDouble))
        weight.value = weight.value.to(*setup.dtype);
      weight.value.requires_grad_(weight.role == Weight::Role::kParameter);
    }
  }

  std::vector<Weight> Weights() override { return weights_; }

  Tensors Forward(const Arguments& inputs, uint64_t /*random_state*/) override {
    Tensors tensors = inputs.tensors;
    for (const Weight& weight : weights_) tensors.push_back(weight.value);
    return function_(tensors);
  }

 private:
  Function function_;
  std::vector<Weight> weights_;
};

}  // namespace

Program Unary(const std::function<Tensor(const Tensor&)>& function) {
  return {[function](const Tensors& in) { return Tensors{function(in[0])}; }};
}

std::function<Tensors()> Normal(const std::vector<int64_t>& shape) {
  return [shape] { return Tensors{at::randn(shape)}; };
}

std::function<Tensors()> Positive(const std::vector<int64_t>& shape) {
  return [shape] { return Tensors{at::rand(shape)}; };
}

TestKernel::TestKernel(const Program& program, std::function<void(const Call&, Reply&)> edit)
    : LocalKernel(
          [program](const Setup& setup) { return std::make_unique<ProgramModule>(program, setup); },
          at::kCPU),
      edit_(std::move(edit)) {}

Reply TestKernel::Run(const Call& call) {
  Reply reply = LocalKernel::Run(call);
  if (edit_) edit_(call, reply);
  return reply;
}

Report AuditAll(const Problem& problem, Kernel& candidate, const AuditOptions& options) {
  ProblemTask task(problem);
  Observer silent;
  return Audit(task, candidate, options, silent);
}

Report AuditAll(const Problem& problem, const Program& candidate, const AuditOptions& options) {
  TestKernel kernel(candidate);
  return AuditAll(problem, kernel, options);
}

Check RunGate(const std::string& id, const Problem& problem, Kernel& candidate,
              AuditOptions options) {
  for (const std::string& other : CheckIds()) {
    if (other != id) options.skip_checks.insert(other);
  }
  const Report report = AuditAll(problem, candidate, options);
  EXPECT_FALSE(report.halt) << report.halt->message;
  return report.checks.at(0);
}

Check RunGate(const std::string& id, const Problem& problem, const Program& candidate) {
  TestKernel kernel(candidate);
  return RunGate(id, problem, kernel);
}

std::optional<Counterexample> ReplayOn(const Problem& problem, const Program& candidate,
                                       const std::string& probe, uint64_t seed) {
  ProblemTask task(problem);
  TestKernel kernel(candidate);
  Observer silent;
  return Replay(task, kernel, {.seed = seed}, silent, probe.substr(0, probe.find('/')), probe);
}

testing::AssertionResult Passed(const Check& check) {
  if (check.status == Status::kPass && check.probes_counted > 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << check.id << ": " << check.message;
}

testing::AssertionResult FailedWith(const Check& check, Kind kind) {
  for (const Finding& finding : check.findings) {
    if (finding.kind == kind && finding.severity == Finding::Severity::kFail &&
        check.status == Status::kFail) {
      return testing::AssertionSuccess();
    }
  }
  return testing::AssertionFailure() << check.id << ": " << check.message;
}

testing::AssertionResult FailedOn(const Check& check, const std::string& probe) {
  if (check.status == Status::kFail &&
      check.message.substr(0, check.message.find(':')).find(probe) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << check.id << ": " << check.message;
}

double FirstNumber(const Setup& setup) { return std::stod(setup.constructor.structure.substr(1)); }

Tensor SerialRowSum(const Tensor& x, at::ScalarType accumulator) {
  Tensor sum = at::zeros_like(x.select(-1, 0), accumulator);
  for (const Tensor& column : x.to(accumulator).unbind(-1)) sum += column;
  return sum.to(x.scalar_type());
}

}  // namespace assay::verify
