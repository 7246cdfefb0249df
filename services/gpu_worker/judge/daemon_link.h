// The judge's end of its channel to the daemon.
#pragma once

#include "assay/verify/speed.h"
#include "gpu_worker/judge/remote/remote_kernel.h"

namespace assay::runner {

// Thrown from OnCheck, when the daemon wants no more of this job.
struct ToldToStop {};

// For one job. It also keeps account of where the time goes.
class DaemonLink : public verify::Observer, public CandidateLauncher {
 public:
  explicit DaemonLink(wire::Channel& channel) : channel_(channel) {}

  // From now on the daemon is asked after each check whether to go on.
  void MayBeStopped() { may_be_stopped_ = true; }

  void Tell(const char* event, wire::Json details = wire::Json::object());
  void AddEvidence(const char* field, const wire::Json& value);
  // Starts the account.
  void SayReady();
  void SayDone();
  // See verify::AuditOptions::is_enough.
  bool IsEnough(const verify::Check& latest);
  // See verify::SpeedOptions.
  std::optional<verify::Baseline> RecallBaseline();
  void Remember(const verify::Baseline& baseline);
  bool HasBeenAlone() { return AskStanding().alone; }
  // Throws if the job has to wait for that much of the device.
  void Reserve(int64_t bytes);

  void OnTaskRunning(const std::string& probe) override;
  void OnContract(const verify::Report& report) override;
  void OnWorkloads(const std::vector<verify::Workload>& so_far) override;
  void OnLooseTest(bool accepted) override;
  void OnCheck(const verify::Check& check) override;
  void OnNote(const std::string& note) override;

  wire::Descriptor Start(wire::CandidateMode mode) override;
  sandbox::Ending End(double grace_seconds) override;
  wire::Standing AskStanding() override;
  void PauseOthers(bool to_measure) override;
  bool ResumeOthers(bool in_vain) override;
  void OnCompiling() override { Tell(wire::kCompiling); }
  void OnAnswered(double seconds, double compile_seconds) override;
  void OnLoaded(const std::string& note) override;

 private:
  wire::Json Ask(const char* event, wire::Json details = wire::Json::object());
  [[nodiscard]] wire::Json Stages() const;

  wire::Channel& channel_;
  bool may_be_stopped_ = false;
  int64_t reserved_bytes_ = 0;
  wire::Deadline ready_at_ = wire::Clock::now();
  wire::Deadline task_started_at_;
  // From asking for a candidate's process until its first answer, less the time of that request.
  std::optional<wire::Deadline> restarted_at_;
  double restart_seconds_ = 0;
  double compile_seconds_ = 0;
  double reference_seconds_ = 0;
  double candidate_seconds_ = 0;
};

}  // namespace assay::runner
