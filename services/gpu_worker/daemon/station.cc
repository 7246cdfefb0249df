#include "gpu_worker/daemon/station.h"

#include <spdlog/spdlog.h>

#include "base/pause.h"

namespace assay::worker {
namespace {

double SteadySeconds() {
  return std::chrono::duration<double>(wire::Clock::now().time_since_epoch()).count();
}

void LogTrouble(const Device& device, const std::string& trouble) {
  spdlog::error("{} is out of service, since it fails its self-test: {}", device.name, trouble);
}

}  // namespace

Station::Station(Runner& runner, const Device& device, size_t spares, std::stop_token abort,
                 std::unique_ptr<SelfCheck> self_check)
    : runner_(runner),
      device_(device),
      abort_(std::move(abort)),
      share_(*device.share),
      supply_(runner, device, share_, spares),
      health_([this] { return SelfTest(); }, SteadySeconds, device.trouble),
      self_check_(std::move(self_check)) {
  device.trouble.empty() ? supply_.Refill() : LogTrouble(device, device.trouble);
}

std::string Station::SelfTest() {
  DeviceShare::Turn turn(share_, abort_, DeviceShare::Turn::First{});
  std::string trouble = runner_.SelfTest(device_, abort_);
  if (!trouble.empty() && !turn.HasBeenAlone()) {
    turn.Restart(DeviceShare::kAll, abort_);  // Another job may have held all of the memory.
    supply_.DropSpares();
    trouble = runner_.SelfTest(device_, abort_);
  }
  const bool was_sound = health_.trouble().empty();
  if (was_sound && !trouble.empty()) LogTrouble(device_, trouble);
  if (!was_sound && trouble.empty()) spdlog::info("{} is back in service", device_.name);
  return trouble;
}

bool Station::IsReady() {
  runner_.RequireAlive();
  if (!share_.AwaitOpen(abort_)) throw Stopped();
  return health_.IsInService();
}

v1::Verdict Station::Audit(const v1::Job& job, KeptJudge& kept, const std::stop_token& stop) {
  v1::Verdict verdict = Attempt({runner_, device_, supply_, kept}, job, stop);
  health_.Vouch(verdict);
  if (self_check_) self_check_->Note(job, verdict);
  health_.trouble().empty() ? supply_.Refill() : kept.Dismiss();
  return verdict;
}

void Station::CheckItself(const std::stop_token& stop) {
  if (!self_check_ || self_check_->SecondsBetweenRounds() == 0) return;
  do {
    for (const v1::Job& job : self_check_->NewRound()) {
      while (!IsReady()) {
        if (!Pause(stop, 1)) return;
      }
      Audit(job, stop);
    }
  } while (Pause(stop, self_check_->SecondsBetweenRounds()));
}

v1::Device Station::Describe() const {
  v1::Device described;
  described.set_name(device_.name);
  described.set_memory_bytes(device_.memory_bytes);
  described.set_cuda_compiler(!device_.card.empty() && runner_.has_nvcc());
  described.set_slots(device_.slots);
  described.set_trouble(health_.trouble());
  described.set_architecture(device_.architecture);
  for (const auto& [name, kind] : device_.features) described.add_features(name);
  if (self_check_) self_check_->AddTo(described);
  return described;
}

}  // namespace assay::worker
