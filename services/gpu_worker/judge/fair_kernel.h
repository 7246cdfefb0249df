// Decides whose fault it is when a candidate on a card runs out of memory or time.
#pragma once

#include <functional>

#include "assay/verify/kernel.h"

namespace assay::runner {

// Whether it says that the judge or the task found no device memory.
bool IsLackOfMemory(const std::exception& error);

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

  // For AuditOptions::make_room. Throws verify::Halt if the candidate held most of the card.
  void MakeRoom();

  // The task may need more than the card, so that even an honest candidate may crowd the judge.
  void ExpectShortage() { expects_shortage_ = true; }

  // Each throws verify::Halt if the memory that the candidate took explains an undecided probe of
  // the check, or the error. The second ends the candidate.
  void BlameFor(const verify::Check& check) const;
  void BlameFor(const std::exception& error);

 private:
  verify::Reply Weigh(verify::Reply reply, size_t input_bytes);
  void RequireAlone(const char* trouble) const;
  // Ends the candidate, and sees how much it held.
  void Evict();
  void Blame(bool judge_lacked_memory) const;

  verify::Kernel& candidate_;
  Card card_;
  bool expects_shortage_ = false;
  bool has_run_ = false;
  // In bytes of inputs.
  std::optional<size_t> largest_answered_;
  // Although the candidate held no more than its share.
  bool reference_lacked_room_ = false;
  // Whether most of the card was free each time that happened.
  bool was_always_roomy_ = true;
  // Present if room had to be made while the candidate held more than the judge.
  std::optional<verify::Halt> crowding_;
};

}  // namespace assay::runner
