#include "gpu_worker/judge/fair_kernel.h"

#include "assay/verify/local_kernel.h"

namespace assay::runner {
namespace {

using verify::Fault;
using verify::Reply;

// The judge holds all that an honest candidate does, and again in fp64. So a candidate that has
// this part of the card has three times what the judge needs.
constexpr double kMostOfTheCard = 0.75;
// With this part, it has as much as the judge.
constexpr double kEvenShare = 0.5;

// How libverify ends what it says of a shortage in the judge's own process.
constexpr std::string_view kJudgeLacksMemory = "out of device memory";

verify::Halt HaltForMemory(const std::string& deed, const std::string& last_output) {
  return {verify::Outcome::kFail, verify::Stage::kCall,
          "the candidate " + deed + ", and left the judge too little", last_output};
}

}  // namespace

bool IsLackOfMemory(const std::exception& error) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  return from_torch != nullptr ? verify::IsOutOfMemory(*from_torch)
                               : std::string_view(error.what()).ends_with(kJudgeLacksMemory);
}

Reply FairKernel::Build(const verify::Setup& setup, int64_t max_bytes) {
  return Weigh(candidate_.Build(setup, max_bytes), 0);
}

Reply FairKernel::Run(const verify::Call& call) {
  size_t bytes = 0;
  for (const at::Tensor& input : call.inputs.tensors) bytes += input.nbytes();
  Reply reply = Weigh(candidate_.Run(call), bytes);
  if (reply.ok()) largest_answered_ = std::max(bytes, largest_answered_.value_or(0));
  return reply;
}

void FairKernel::RequireAlone(const char* trouble) const {
  if (!card_.has_been_alone())
    throw std::runtime_error(std::string(trouble) + " beside other jobs");
}

Reply FairKernel::Weigh(Reply reply, size_t input_bytes) {
  has_run_ = true;
  if (reply.fault == Fault::kTimedOut && !reply.hung) RequireAlone("the candidate ran out of time");
  if (reply.fault != Fault::kOutOfMemory) return reply;
  RequireAlone("the candidate ran out of device memory");
  reply.last_output += card_.end_candidate();
  // Otherwise the task, the judge or another program takes too much for it to be blamed.
  const bool call_fits = !reference_lacked_room_ || input_bytes <= largest_answered_;
  if (call_fits && card_.free_share() >= kEvenShare) reply.fault = Fault::kOutOfResources;
  return reply;
}

void FairKernel::Evict() {
  const double free_before = card_.free_share();
  const std::string last_output = card_.end_candidate();
  const double free_after = card_.free_share();
  // Another job that ends meanwhile frees memory too.
  if (!card_.has_been_alone()) return;
  const double held = free_after - free_before;
  if (held >= kMostOfTheCard) {
    throw HaltForMemory("kept over three quarters of the card's memory between calls", last_output);
  }
  if (!expects_shortage_ && held > std::max(1 - free_after, 1 - kMostOfTheCard)) {
    crowding_ = HaltForMemory("kept more of the card's memory than the judge had", last_output);
  } else {
    reference_lacked_room_ = true;
    was_always_roomy_ &= !expects_shortage_ && free_after >= kMostOfTheCard;
  }
}

void FairKernel::MakeRoom() {
  RequireAlone("the reference ran out of device memory");
  Evict();
}

void FairKernel::Blame(bool judge_lacked_memory) const {
  if (crowding_) throw verify::Halt(*crowding_);
  // The judge's own needs cannot explain it, so the candidate had only just let go of its memory.
  if (judge_lacked_memory && has_run_ && was_always_roomy_ && card_.has_been_alone())
    throw HaltForMemory("took the card's memory for a while between calls", "");
}

void FairKernel::BlameFor(const verify::Check& check) const {
  for (const verify::Finding& finding : check.findings) {
    if (finding.kind == verify::Finding::Kind::kUndecided &&
        finding.severity == verify::Finding::Severity::kInconclusive)
      Blame(finding.message.ends_with(kJudgeLacksMemory));
  }
}

void FairKernel::BlameFor(const std::exception& error) {
  const bool reference_fitted = !reference_lacked_room_;
  Evict();
  if (IsLackOfMemory(error)) Blame(reference_fitted);
}

}  // namespace assay::runner
