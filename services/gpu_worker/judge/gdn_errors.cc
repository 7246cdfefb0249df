#include "gpu_worker/judge/gdn_errors.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>

#include <cmath>

#include "gpu_worker/wire/message_json.h"

namespace assay::runner {
namespace {

using verify::Halt;
using verify::Outcome;

constexpr double kHalfLimit = 5e-3;
constexpr double kBFloat16Limit = 8e-3;
// The task rounds the kernels' gates and not the oracle's, so in a few draws of a hundred sound
// kernels miss the limit. The audit that follows takes the job's seed.
constexpr uint64_t kSeed = 1;

double RelativeRmsError(const at::Tensor& result, const at::Tensor& truth) {
  if (!result.sizes().equals(truth.sizes()) || result.is_meta()) return HUGE_VAL;
  const auto error = result.to(at::kDouble).sub(truth).norm().div(truth.norm()).item<double>();
  return std::isnan(error) ? HUGE_VAL : error;
}

verify::Call InDtype(verify::Call call, at::ScalarType dtype) {
  call.setup.dtype = dtype;
  for (at::Tensor& input : call.inputs.tensors) input = input.to(dtype);
  for (at::Tensor& cotangent : call.cotangents) cotangent = cotangent.to(dtype);
  return call;
}

verify::Reply Answer(verify::Kernel& candidate, const verify::Call& call) {
  verify::Reply reply = candidate.Run(call);
  if (reply.ok()) return reply;
  const bool is_the_machines =
      reply.fault == verify::Fault::kOutOfMemory || reply.fault == verify::Fault::kUnsupported;
  throw Halt{is_the_machines ? Outcome::kInconclusive : Outcome::kFail, reply.stage,
             "the kernels gave no answer to hold against the oracle: " + reply.error,
             reply.last_output};
}

struct GdnError {
  // The largest relative RMS error of any output or gradient. NaN counts as infinite.
  double largest = 0;
  // Why that is too much, or empty.
  std::string complaint;
};

GdnError MeasureGdnError(verify::Task& task, verify::Kernel& candidate, at::ScalarType dtype,
                         verify::Observer& observer) {
  const double limit = dtype == at::kHalf ? kHalfLimit : kBFloat16Limit;
  observer.OnTaskRunning(verify::kOwnInputs);
  verify::Call call = InDtype({.inputs = task.Inputs(kSeed)}, dtype);
  at::Generator generator = at::make_generator<at::CPUGeneratorImpl>(kSeed + 1);
  GdnError found;
  for (const char* kind : {"output", "the gradient of input"}) {
    observer.OnTaskRunning(verify::kOwnInputs);
    const verify::Reply truth = task.Reference().Run(InDtype(call, at::kDouble));
    observer.OnTaskRunning("");
    if (!truth.ok()) throw verify::HaltForTaskFault(truth.fault, truth.error);
    const verify::Reply reply = Answer(candidate, call);
    for (size_t index = 0; index < truth.outputs.size(); ++index) {
      const at::Tensor& expected = truth.outputs[index].value;
      const double error = index < reply.outputs.size()
                               ? RelativeRmsError(reply.outputs[index].value, expected)
                               : HUGE_VAL;
      if (error > std::max(found.largest, limit)) {
        found.complaint =
            c10::str("in ", dtype == at::kHalf ? "fp16, " : "bf16, ", kind, ' ', index, " is ",
                     error, " from the oracle, and the limit is ", limit);
      }
      found.largest = std::max(found.largest, error);
      if (call.autograd == verify::Autograd::kOff)
        call.cotangents.push_back(
            at::randn(expected.sizes(), generator).to(expected.device(), dtype));
    }
    call.autograd = verify::Autograd::kGradients;
  }
  return found;
}

}  // namespace

void HoldAgainstOracle(verify::Task& task, verify::Kernel& candidate, DaemonLink& daemon) {
  const GdnError half = MeasureGdnError(task, candidate, at::kHalf, daemon);
  const GdnError bfloat = MeasureGdnError(task, candidate, at::kBFloat16, daemon);
  daemon.AddEvidence("gdn", {{"fp16_error", wire::ToJson(half.largest)},
                             {"bf16_error", wire::ToJson(bfloat.largest)}});
  for (const GdnError& error : {half, bfloat}) {
    if (!error.complaint.empty()) throw Halt{Outcome::kFail, verify::Stage::kCall, error.complaint};
  }
}

}  // namespace assay::runner
