// The judge's side of the boundary: a Kernel whose module lives in another sandbox.
#pragma once

#include <optional>
#include <string>

#include "assay/verify/kernel.h"
#include "gpu_worker/runner/shared_window.h"
#include "gpu_worker/runner/tensor_pipe.h"
#include "gpu_worker/sandbox/spec.h"

namespace assay::runner {

// Starts and ends the candidate's sandbox, one at a time.
class CandidateLauncher {
 public:
  virtual ~CandidateLauncher() = default;

  virtual ipc::Descriptor Start() = 0;
  virtual sandbox::Ending End(double grace_seconds) = 0;
};

// After a crash, the next call starts a new process and loads the candidate again.
class RemoteKernel : public verify::Kernel {
 public:
  struct Options {
    std::string source;
    double timeout_seconds = 0;
    // Whether this machine lacks something that a candidate may need. If not, a claim that it does
    // counts as an exception.
    bool may_be_unsupported = false;
  };

  // Starts the process, so that it gets ready while the judge does.
  RemoteKernel(CandidateLauncher& launcher, Options options);

  // Hands over the window and waits until the process is ready, before any of the candidate's code
  // has reached it. Returns whether it can watch launches. Throws if it never gets ready.
  bool Connect(SharedWindow window);

  verify::Reply Build(const verify::Setup& setup, int64_t max_bytes) override;
  verify::Reply Run(const verify::Call& call) override;

  // Ends the process, and returns the last of what it printed.
  std::string Finish();

 private:
  enum class State { kGone, kReady, kLoaded };

  void Launch();
  bool Greet();
  verify::Reply Ask(const char* request, Parcel parcel, verify::Stage stage, int64_t max_bytes);
  verify::Reply AskLoaded(const char* request, const verify::Call& call, verify::Stage stage);
  sandbox::Ending End(double grace_seconds);

  CandidateLauncher& launcher_;
  Options options_;
  std::optional<SharedWindow> window_;
  ipc::Channel channel_;
  State state_ = State::kGone;
};

}  // namespace assay::runner
