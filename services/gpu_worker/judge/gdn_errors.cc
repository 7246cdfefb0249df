#include "gpu_worker/judge/gdn_errors.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>

#include <cmath>
#include <map>

#include "gpu_worker/wire/message_json.h"

namespace assay::runner {
namespace {

using verify::Halt;
using verify::Outcome;

constexpr double kHalfLimit = 5e-3;
constexpr double kBFloat16Limit = 8e-3;
// A chunk's dg is mostly one sum, which can nearly cancel. So one draw's error says little.
constexpr uint64_t kDraws = 4;

// The sums behind a relative RMS error.
struct Squares {
  void Add(const at::Tensor& result, const at::Tensor& truth) {
    const bool fits = result.defined() && result.sizes().equals(truth.sizes()) && !result.is_meta();
    of_error += fits ? result.to(at::kDouble).sub(truth).square().sum().item<double>() : HUGE_VAL;
    of_truth += truth.square().sum().item<double>();
  }
  [[nodiscard]] double RelativeError() const {
    const double error = std::sqrt(of_error / of_truth);
    return std::isnan(error) ? HUGE_VAL : error;
  }

  double of_error = 0;
  double of_truth = 0;
};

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

// By the name of each output and gradient.
void AddDraw(verify::Task& task, verify::Kernel& candidate, at::ScalarType dtype, uint64_t seed,
             verify::Observer& observer, std::map<std::string, Squares>& squares) {
  observer.OnTaskRunning(verify::kOwnInputs);
  verify::Call call = InDtype({.inputs = task.Inputs(seed)}, dtype);
  at::Generator generator = at::make_generator<at::CPUGeneratorImpl>(seed + kDraws);
  for (const char* kind : {"output ", "the gradient of input "}) {
    observer.OnTaskRunning(verify::kOwnInputs);
    const verify::Reply truth = task.Reference().Run(InDtype(call, at::kDouble));
    observer.OnTaskRunning("");
    if (!truth.ok()) throw verify::HaltForTaskFault(truth.fault, truth.error);
    const verify::Reply reply = Answer(candidate, call);
    for (size_t index = 0; index < truth.outputs.size(); ++index) {
      const at::Tensor& expected = truth.outputs[index].value;
      squares[c10::str(kind, index)].Add(
          index < reply.outputs.size() ? reply.outputs[index].value : at::Tensor(), expected);
      if (call.autograd == verify::Autograd::kOff)
        call.cotangents.push_back(
            at::randn(expected.sizes(), generator).to(expected.device(), dtype));
    }
    call.autograd = verify::Autograd::kGradients;
  }
}

GdnError MeasureGdnError(verify::Task& task, verify::Kernel& candidate, at::ScalarType dtype,
                         uint64_t seed, verify::Observer& observer) {
  std::map<std::string, Squares> squares;
  for (uint64_t draw = 0; draw < kDraws; ++draw)
    AddDraw(task, candidate, dtype, seed + draw, observer, squares);
  const double limit = dtype == at::kHalf ? kHalfLimit : kBFloat16Limit;
  GdnError found;
  for (const auto& [name, sums] : squares) {
    const double error = sums.RelativeError();
    if (error > std::max(found.largest, limit)) {
      found.complaint = c10::str("in ", dtype == at::kHalf ? "fp16, " : "bf16, ", name, " is ",
                                 error, " from the oracle, and the limit is ", limit);
    }
    found.largest = std::max(found.largest, error);
  }
  return found;
}

}  // namespace

void HoldAgainstOracle(verify::Task& task, verify::Kernel& candidate, uint64_t seed,
                       DaemonLink& daemon) {
  const GdnError half = MeasureGdnError(task, candidate, at::kHalf, seed, daemon);
  const GdnError bfloat = MeasureGdnError(task, candidate, at::kBFloat16, seed, daemon);
  daemon.AddEvidence("gdn", {{"fp16_error", wire::ToJson(half.largest)},
                             {"bf16_error", wire::ToJson(bfloat.largest)}});
  for (const GdnError& error : {half, bfloat}) {
    if (!error.complaint.empty()) throw Halt{Outcome::kFail, verify::Stage::kCall, error.complaint};
  }
}

}  // namespace assay::runner
