// The judge's side of the boundary: a Kernel whose module lives in another sandbox.
#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <string>

#include "assay/verify/kernel.h"
#include "gpu_worker/sandbox/confinement/spec.h"
#include "gpu_worker/wire/excuses.h"
#include "gpu_worker/wire/judge_protocol.h"
#include "gpu_worker/wire/tensors/program.h"
#include "gpu_worker/wire/tensors/shared_window.h"
#include "gpu_worker/wire/tensors/tensor_pipe.h"

namespace assay::runner {

// Starts and ends the candidate's sandbox, one at a time, and deals with the device's other jobs.
class CandidateLauncher {
 public:
  virtual ~CandidateLauncher() = default;

  virtual wire::Descriptor Start(wire::CandidateMode mode) = 0;
  virtual sandbox::Ending End(double grace_seconds) = 0;

  // See wire/judge_protocol.h.
  virtual wire::Standing AskStanding() { return {}; }
  virtual void PauseOthers(bool /*to_measure*/) {}
  virtual bool ResumeOthers(bool /*in_vain*/) { return true; }

  virtual void OnCompiling() {}
  // A request took so long, of which so much went on loading and compiling.
  virtual void OnAnswered(double /*seconds*/, double /*compile_seconds*/) {}
  // See verify::Reply::note.
  virtual void OnLoaded(const std::string& /*note*/) {}
};

// After a crash, the next call starts a new process and loads the candidate again.
class RemoteKernel : public verify::Kernel {
 public:
  struct Options {
    double timeout_seconds = 0;
    // Whether the CPU stands in for a card. If not, a claim that the candidate cannot run counts as
    // an exception, unless it is one of base/lacking.h.
    bool may_be_unsupported = false;
    wire::CandidateMode mode = wire::CandidateMode::kOneStream;
    // As verify::Call::patience_seconds, for loading and building. It grows for a slow task.
    double least_start_patience_seconds = INFINITY;
  };
  // One request and its reply. It may throw wire::ChannelError.
  using Exchange = std::function<verify::Reply(TensorPipe&)>;

  // Starts the process.
  RemoteKernel(CandidateLauncher& launcher, Options options);

  // Hands over the window and waits until the process is ready, before any of the candidate's code
  // has reached it. Returns whether it can watch launches. Throws if it never gets ready.
  bool Connect(SharedWindow window);

  // It is loaded before the first request.
  void SetProgram(Program program) { program_ = std::move(program); }

  verify::Reply Build(const verify::Setup& setup, int64_t max_bytes) override;
  verify::Reply Run(const verify::Call& call) override;
  void Anticipate(const verify::Call& call) override;
  void Begin(const verify::Call& call) override;

  // Has the exchange with the loaded program, and turns a broken channel into a fault.
  verify::Reply Ask(verify::Stage stage, const Exchange& exchange);
  // Within an exchange. It has hung once it has had the device for so long, apart from compiling.
  void AwaitAnswer(double patience_seconds);
  // For a pause that the caller has asked for.
  void SetHasPausedOthers(bool has) { has_paused_others_ = has; }
  // The call as a request. Weights that the process still has from the last one are left out.
  Parcel Request(const char* name, verify::Call call);

  // Ends the process, and returns the last of what it printed.
  std::string Finish();

  [[nodiscard]] const SharedWindow& window() const { return window_.value(); }

 private:
  enum class State { kGone, kReady, kLoaded };
  // A request that has been sent ahead.
  struct Begun {
    wire::Deadline at;
    std::exception_ptr failure;
  };

  void Launch();
  bool Greet();
  double PatienceToStart();
  // Whether the process still has these from the last request.
  [[nodiscard]] bool Holds(const std::vector<verify::Weight>& weights) const;
  verify::Reply AskOnce(verify::Stage stage, const Exchange& exchange);
  verify::Reply Guarded(verify::Stage stage, const Exchange& exchange);
  [[nodiscard]] double SecondsLeft() const;
  [[nodiscard]] TensorPipe Pipe();
  [[nodiscard]] double MemoryShare() const;
  void Send(TensorPipe& pipe, const char* request, const verify::Call& call);
  verify::Reply Ask(const char* request, const verify::Call& call, verify::Stage stage);
  verify::Reply AfterBrokenChannel(const wire::ChannelError& error, verify::Stage stage);
  sandbox::Ending End(double grace_seconds);

  CandidateLauncher& launcher_;
  Options options_;
  Program program_;
  std::optional<SharedWindow> window_;
  wire::Channel channel_;
  wire::Excuses excuses_;
  // This kernel has the device's other jobs paused.
  bool has_paused_others_ = false;
  State state_ = State::kGone;
  // Held, so that no other tensor can have their addresses.
  std::vector<verify::Weight> weights_sent_;
  // Likewise. They have been copied to the window since the last exchange.
  std::vector<at::Tensor> placed_;
  std::optional<Begun> begun_;
  wire::Deadline connected_at_;
  std::optional<double> patience_to_start_;
};

}  // namespace assay::runner
