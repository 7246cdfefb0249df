// Decides whose fault it is when a candidate on a card runs out of memory or time.
#pragma once

#include <functional>

#include "assay/verify/kernel.h"

namespace assay::runner {

// Throws std::runtime_error if other jobs may be the cause, so that the job runs again alone.
class FairKernel : public verify::Kernel {
 public:
  struct Card {
    // Whether no other job of this worker has used it since the attempt began.
    std::function<bool()> has_been_alone;
    // The part of its memory that no process holds.
    std::function<double()> free_share;
    // Frees all that the candidate holds, and returns its last output. Its next call starts it
    // anew.
    std::function<std::string()> end_candidate;
  };

  FairKernel(verify::Kernel& candidate, Card card)
      : candidate_(candidate), card_(std::move(card)) {}

  verify::Reply Build(const verify::Setup& setup, int64_t max_bytes) override;
  verify::Reply Run(const verify::Call& call) override;
  void Anticipate(const verify::Call& call) override { candidate_.Anticipate(call); }
  void Begin(const verify::Call& call) override { candidate_.Begin(call); }

  // For AuditOptions::make_room. Throws what HaltIfHoarding returns.
  void MakeRoom();

  // Ends the candidate, and fails it if it held most of the card between calls.
  [[nodiscard]] std::optional<verify::Halt> HaltIfHoarding() const;

 private:
  verify::Reply Weigh(verify::Reply reply);
  void RequireAlone(const char* trouble) const;

  verify::Kernel& candidate_;
  Card card_;
  bool reference_lacked_room_ = false;
};

}  // namespace assay::runner
