#include "gpu_worker/runner/daemon_link.h"

#include "gpu_worker/runner/evidence.h"

namespace assay::runner {

using ipc::Json;

void DaemonLink::Tell(const char* event, Json details) {
  details["event"] = event;
  channel_.Send(details);
}

Json DaemonLink::Stages() const {
  const double rest = ipc::SecondsSince(ready_at_) - restart_seconds_ - compile_seconds_ -
                      reference_seconds_ - candidate_seconds_;
  return {{"compile", compile_seconds_},
          {"reference", reference_seconds_},
          {"candidate", candidate_seconds_},
          {"probes", std::max(0.0, rest)}};
}

void DaemonLink::AddEvidence(const char* field, const Json& value) {
  Tell(ipc::kEvidence, {{"verdict", {{field, value}, {"stages", Stages()}}}});
}

void DaemonLink::SayReady() {
  ready_at_ = ipc::Clock::now();
  restarted_at_.reset();
  Tell(ipc::kReady);
}

void DaemonLink::SayDone() {
  AddEvidence("notes", Json::array());
  Tell(ipc::kDone);
}

bool DaemonLink::HasBeenAlone() {
  Tell(ipc::kAskIfAlone);
  return channel_.Receive().body.at("alone");
}

void DaemonLink::OnTaskRunning(const std::string& probe) {
  if (probe.empty()) reference_seconds_ += ipc::SecondsSince(task_started_at_);
  task_started_at_ = ipc::Clock::now();
  Tell(ipc::kTaskRunning, {{"probe", probe}});
}

void DaemonLink::OnLooseTest(bool accepted) { AddEvidence("loose_test", accepted); }

void DaemonLink::OnCheck(const verify::Check& check) {
  AddEvidence("checks", Json::array({AsEvidence(check)}));
  if (!may_be_stopped_) return;
  Tell(ipc::kAskIfToStop);
  if (channel_.Receive().body.at("stop")) throw ToldToStop{};
}

void DaemonLink::OnNote(const std::string& note) { AddEvidence("notes", Json::array({note})); }

ipc::Descriptor DaemonLink::Start(ipc::CandidateMode mode) {
  restarted_at_ = ipc::Clock::now();
  Tell(ipc::kStartCandidate, {{"mode", mode}});
  return std::move(channel_.Receive().descriptors.at(0));
}

sandbox::Ending DaemonLink::End(double grace_seconds) {
  Tell(ipc::kEndCandidate, {{"grace_seconds", grace_seconds}});
  return channel_.Receive().body;
}

void DaemonLink::OnAnswered(double seconds, double compile_seconds) {
  if (const auto restarted = std::exchange(restarted_at_, std::nullopt))
    restart_seconds_ += ipc::SecondsSince(*restarted) - seconds;
  compile_seconds_ += compile_seconds;
  candidate_seconds_ += seconds - compile_seconds;
}

void DaemonLink::OnLoaded(const std::string& note) {
  if (!note.empty()) OnNote(note);
}

}  // namespace assay::runner
