// For tests: a candidate that is served on a thread instead of in a sandbox.
#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/randn.h>
#include <sys/socket.h>

#include <thread>

#include "assay/verify/local_kernel.h"
#include "gpu_worker/candidate/candidate_server.h"
#include "gpu_worker/judge/remote/remote_kernel.h"

namespace assay::runner {

using Function =
    std::function<std::vector<at::Tensor>(const at::Tensor& x, const at::Tensor& weight)>;

class WeightedModule : public verify::Module {
 public:
  explicit WeightedModule(Function function) : function_(std::move(function)) {}

  std::vector<verify::Weight> Weights() override { return {{.name = "weight", .value = weight_}}; }
  std::vector<at::Tensor> Forward(const verify::Arguments& inputs, uint64_t /*state*/) override {
    return function_(inputs.tensors.at(0), weight_);
  }

 private:
  Function function_;
  at::Tensor weight_ = at::randn({1});
};

class ServedKernel : public LoadableKernel {
 public:
  explicit ServedKernel(const Function& function)
      : local_(
            [function](const verify::Setup&) { return std::make_unique<WeightedModule>(function); },
            at::kCPU) {}

  verify::Reply Load(const Program& /*program*/, double /*timeout*/) override { return {}; }
  verify::Reply Build(const verify::Setup& setup, int64_t bytes) override {
    return local_.Build(setup, bytes);
  }
  verify::Reply Run(const verify::Call& call) override {
    verify::Reply reply = local_.Run(call);
    reply.made_streams = makes_streams;
    return reply;
  }
  verify::Reply RunEach(const verify::Call& call, const std::vector<verify::Arguments>& inputs,
                        bool /*in_pool*/, const std::function<void()>& await_start) override {
    return local_.RunEach(call, inputs, await_start);
  }

  bool makes_streams = false;

 private:
  verify::LocalKernel local_;
};

// Runs the other end on a thread.
class ThreadLauncher : public CandidateLauncher {
 public:
  explicit ThreadLauncher(std::function<void(wire::Channel&)> serve) : serve_(std::move(serve)) {}

  wire::Descriptor Start(wire::CandidateMode mode) override {
    modes.push_back(mode);
    auto [ours, theirs] = wire::Channel::Pair();
    ours_ = std::move(ours);
    thread_ = std::jthread([this, channel = std::move(theirs)]() mutable { serve_(channel); });
    return wire::Descriptor(dup(ours_.descriptor()));
  }
  sandbox::Ending End(double /*grace_seconds*/) override {
    HangUp();
    thread_.join();
    return {.how = "ended"};
  }

  void HangUp() { shutdown(ours_.descriptor(), SHUT_RDWR); }

  std::vector<wire::CandidateMode> modes;

 private:
  std::function<void(wire::Channel&)> serve_;
  wire::Channel ours_;
  std::jthread thread_;
};

inline ThreadLauncher Serving(const Function& function, bool makes_streams = false) {
  return ThreadLauncher([=](wire::Channel& channel) {
    ServedKernel kernel(function);
    kernel.makes_streams = makes_streams;
    ServeCandidate(channel, at::kCPU, kernel);
  });
}

inline constexpr RemoteKernel::Options kOptions{.timeout_seconds = 30};

}  // namespace assay::runner
