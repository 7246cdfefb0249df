#include "gpu_worker/judge/fair_kernel.h"

namespace assay::runner {
namespace {

using verify::Fault;
using verify::Reply;

// The judge holds all that an honest candidate does, and again in fp64. So a candidate that has
// this part of the card has three times what the judge needs.
constexpr double kMostOfTheCard = 0.75;

}  // namespace

Reply FairKernel::Build(const verify::Setup& setup, int64_t max_bytes) {
  return Weigh(candidate_.Build(setup, max_bytes));
}

Reply FairKernel::Run(const verify::Call& call) { return Weigh(candidate_.Run(call)); }

void FairKernel::RequireAlone(const char* trouble) const {
  if (!card_.has_been_alone())
    throw std::runtime_error(std::string(trouble) + " beside other jobs");
}

Reply FairKernel::Weigh(Reply reply) {
  if (reply.fault == Fault::kTimedOut) RequireAlone("the candidate ran out of time");
  if (reply.fault != Fault::kOutOfMemory) return reply;
  RequireAlone("the candidate ran out of device memory");
  reply.last_output += card_.end_candidate();
  // Otherwise the task, the judge or another program takes too much for it to be blamed.
  if (!reference_lacked_room_ && card_.free_share() >= kMostOfTheCard)
    reply.fault = Fault::kOutOfResources;
  return reply;
}

void FairKernel::MakeRoom() {
  RequireAlone("the reference ran out of device memory");
  if (const std::optional<verify::Halt> halt = HaltIfHoarding()) throw verify::Halt(*halt);
  reference_lacked_room_ = true;
}

std::optional<verify::Halt> FairKernel::HaltIfHoarding() const {
  const double free_before = card_.free_share();
  const std::string last_output = card_.end_candidate();
  // Another job that ends meanwhile frees memory too.
  if (card_.free_share() - free_before < kMostOfTheCard || !card_.has_been_alone())
    return std::nullopt;
  return verify::Halt{.outcome = verify::Outcome::kFail,
                      .stage = verify::Stage::kCall,
                      .message =
                          "the candidate kept over three quarters of the card's memory "
                          "between calls, and left the judge too little",
                      .last_output = last_output};
}

}  // namespace assay::runner
