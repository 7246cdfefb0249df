#include "gpu_worker/daemon/job/sandbox_supply.h"

#include <spdlog/spdlog.h>

namespace assay::worker {
namespace {

// A sandbox that waits for its job says nothing.
bool IsWaiting(sandbox::Sandbox& sandbox) {
  return !sandbox.channel().WaitReadable(wire::After(0));
}

std::unique_ptr<JudgeSandbox> StartJudge(Runner& runner, const Device& device, bool spare) {
  auto judge = std::make_unique<JudgeSandbox>(runner.folder());
  judge->process = runner.Start(device, judge->scratch, {.role = "judge", .spare = spare});
  return judge;
}

}  // namespace

SandboxPair::SandboxPair(Runner& runner, const Device& device, wire::CandidateMode candidate_mode,
                         bool spare, std::unique_ptr<JudgeSandbox> kept)
    : mode(candidate_mode),
      candidate_scratch(runner.folder()),
      judge(kept ? std::move(kept) : StartJudge(runner, device, spare)),
      candidate(runner.Start(device, candidate_scratch,
                             {.role = "candidate", .mode = mode, .spare = spare})) {}

SandboxSupply::Issued SandboxSupply::Take(wire::CandidateMode mode,
                                          std::unique_ptr<JudgeSandbox> kept,
                                          const std::stop_token& stop) {
  if (std::unique_ptr<SandboxPair> spare = kept ? nullptr : TakeSpare(mode))
    return {.pair = std::move(spare), .was_spare = true};
  StartLine::Ticket ticket = line_.Enter(stop);
  return {std::make_unique<SandboxPair>(runner_, device_, mode, /*spare=*/false, std::move(kept)),
          std::move(ticket)};
}

std::unique_ptr<SandboxPair> SandboxSupply::TakeSpare(wire::CandidateMode mode) {
  const std::lock_guard lock(mutex_);
  while (!spares_.empty() && spares_.front()->mode == mode) {
    std::unique_ptr<SandboxPair> spare = std::move(spares_.front());
    spares_.pop_front();
    if (IsWaiting(*spare->judge->process) && IsWaiting(*spare->candidate)) return spare;
  }
  return nullptr;
}

void SandboxSupply::Refill() {
  const std::lock_guard lock(mutex_);
  try {
    while (spares_.size() < wanted_spares_ && share_.IsQuiet()) {
      spares_.push_back(std::make_unique<SandboxPair>(
          runner_, device_, wire::CandidateMode::kOneStream, /*spare=*/true));
    }
  } catch (const std::runtime_error& error) {
    spdlog::debug("no spare sandboxes: {}", error.what());  // The next job will report it.
  }
}

void SandboxSupply::DismissKeptJudges() {
  for (KeptJudge& kept : kept_) kept.Dismiss();
}

void SandboxSupply::DropSpares() {
  DismissKeptJudges();
  const std::lock_guard lock(mutex_);
  spares_.clear();
}

}  // namespace assay::worker
