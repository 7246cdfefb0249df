// Times a module in another sandbox by the judge's clock.
//
// The clock starts before the inputs are copied into the shared window, and stops when the outputs
// have been copied out of it. So all work on them falls inside, whatever the other process does.
#pragma once

#include "assay/verify/speed.h"
#include "gpu_worker/judge/remote/hush.h"

namespace assay::runner {

class RemoteTimer : public verify::TimedKernel {
 public:
  // Starts the process. Throws if it never gets ready.
  RemoteTimer(CandidateLauncher& launcher, RemoteKernel::Options options, Program program,
              at::Device device, const verify::RoundSize& size);
  RemoteTimer(const RemoteTimer&) = delete;
  RemoteTimer& operator=(const RemoteTimer&) = delete;
  // Ends it.
  ~RemoteTimer() override;

  verify::Reply Build(const verify::Setup& setup, int64_t max_bytes) override {
    return remote_.Build(setup, max_bytes);
  }
  verify::Reply Run(const verify::Call& call) override { return remote_.Run(call); }
  verify::Lap Time(const verify::Round& round) override;
  void BeginAlone() override;
  void EndAlone() override;

 private:
  // Of the window.
  struct Stretch {
    int64_t offset = 0;
    int64_t bytes = 0;

    [[nodiscard]] int64_t end() const { return offset + bytes; }
  };

  // Returns the bytes of all the inputs, and says in `calls` where each will be.
  at::Tensor PackInputs(const verify::Round& round, wire::Json& calls) const;

  CandidateLauncher& launcher_;
  RemoteKernel remote_;
  const verify::RoundSize size_;
  std::optional<Hush> hush_;
  Stretch inputs_;
  Stretch pool_;
  // For outputs that the module left elsewhere.
  Stretch spill_;
};

}  // namespace assay::runner
