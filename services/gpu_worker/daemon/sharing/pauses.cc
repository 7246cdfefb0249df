#include "gpu_worker/daemon/sharing/pauses.h"

namespace assay::worker {

void Pauses::Add(const std::shared_ptr<sandbox::Brake>& brake) {
  const std::lock_guard lock(mutex_);
  std::erase_if(brakes_, [](const auto& known) { return known.expired(); });
  brakes_.push_back(brake);
  brake->Set(began_.has_value());
}

Pauses::Pause Pauses::AllBut(const Brakes& own, const std::stop_token& stop) {
  StartLine::Ticket ticket = line_.Enter(stop);
  const std::lock_guard lock(mutex_);
  began_ = wire::Clock::now();
  ++past_.changes;
  for (const auto& known : brakes_) {
    if (const auto brake = known.lock()) brake->Set(std::ranges::count(own, brake) == 0);
  }
  return {this, [this, ticket = std::move(ticket)](void* /*nothing*/) { Resume(); }};
}

void Pauses::Resume() {
  const std::lock_guard lock(mutex_);
  past_.length += wire::Clock::now() - *std::exchange(began_, std::nullopt);
  ++past_.changes;
  for (const auto& known : brakes_) {
    if (const auto brake = known.lock()) brake->Set(false);
  }
}

Pauses::Tally Pauses::tally() const {
  const std::lock_guard lock(mutex_);
  Tally tally = past_;
  if (began_) tally.length += wire::Clock::now() - *began_;
  return tally;
}

}  // namespace assay::worker
