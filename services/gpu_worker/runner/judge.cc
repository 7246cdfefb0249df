#include "gpu_worker/runner/judge.h"

#include <iostream>

#include "assay/verify/local_kernel.h"
#include "assay/verify/replay.h"
#include "gpu_worker/ipc/judge_protocol.h"
#include "gpu_worker/runner/cuda_driver.h"
#include "gpu_worker/runner/evidence.h"
#include "gpu_worker/runner/fair_kernel.h"
#include "gpu_worker/runner/remote_kernel.h"
#include "gpu_worker/runner/wire.h"

namespace assay::runner {
namespace {

using ipc::Json;

class DaemonLink : public verify::Observer, public CandidateLauncher {
 public:
  explicit DaemonLink(ipc::Channel& channel) : channel_(channel) {}

  void Tell(const char* event, Json details = Json::object()) {
    details["event"] = event;
    channel_.Send(details);
  }
  void AddEvidence(const char* field, const Json& value) {
    Tell(ipc::kEvidence, {{"verdict", {{field, value}}}});
  }

  void OnTaskRunning(const std::string& probe) override {
    Tell(ipc::kTaskRunning, {{"probe", probe}});
  }
  void OnLooseTest(bool accepted) override { AddEvidence("loose_test", accepted); }
  void OnCheck(const verify::Check& check) override {
    AddEvidence("checks", Json::array({AsEvidence(check)}));
  }
  void OnNote(const std::string& note) override { AddEvidence("notes", Json::array({note})); }

  ipc::Descriptor Start() override {
    Tell(ipc::kStartCandidate);
    return std::move(channel_.Receive().descriptors.at(0));
  }
  sandbox::Ending End(double grace_seconds) override {
    Tell(ipc::kEndCandidate, {{"grace_seconds", grace_seconds}});
    return channel_.Receive().body;
  }
  bool HasBeenAlone() {
    Tell(ipc::kAskIfAlone);
    return channel_.Receive().body.at("alone");
  }

 private:
  ipc::Channel& channel_;
};

void SendCounterexample(const verify::Counterexample& found, const ipc::Assignment& job,
                        const JudgeHost& host, DaemonLink& daemon) {
  const Json finding = AsEvidence(found.finding);
  Parcel described = Pack(found.call);
  Json& header = described.header;
  header["finding"] = finding;
  header["candidate"] = job.candidate;
  header["timeout_seconds"] = job.timeout_seconds;
  header["dtype"] =
      found.call.setup.dtype ? Json(c10::getDtypeNames(*found.call.setup.dtype).first) : Json();
  header["twins"] = Json::array();
  for (const verify::Twin& twin : found.twins) {
    header["twins"].push_back({twin.reference, twin.candidate, twin.transposed});
  }
  daemon.AddEvidence("counterexample",
                     {{"finding", finding}, {"script", host.write_script(described)}});
}

std::optional<verify::Halt> AuditPair(const ipc::Assignment& job, const JudgeHost& host,
                                      DaemonLink& daemon) {
  RemoteKernel remote(daemon, {.source = job.candidate,
                               .timeout_seconds = job.timeout_seconds,
                               .may_be_unsupported = !job.has_cuda_compiler});
  const at::Device device = host.open_device();
  verify::AuditOptions options{.seed = job.seed,
                               .device = device,
                               .emulated = device.is_cpu(),
                               .timeout_seconds = job.timeout_seconds,
                               .skip_loose_test = job.skip_loose_test,
                               .skip_checks = job.skip_checks,
                               .skip_probes = job.skip_probes};
  if (remote.Connect(SharedWindow::Create(device))) options.limits = CardLimits();
  FairKernel on_card(remote, {.has_been_alone = [&] { return daemon.HasBeenAlone(); },
                              .free_share = FreeShareOfCard,
                              .end_candidate = [&] { return remote.Finish(); }});
  verify::Kernel& candidate = device.is_cpu() ? static_cast<verify::Kernel&>(remote) : on_card;
  if (!device.is_cpu()) options.make_room = [&] { on_card.MakeRoom(); };

  std::unique_ptr<verify::Task> task;
  try {
    daemon.OnTaskRunning(verify::kOwnInputs);
    task = host.load_task(job.reference);
    daemon.OnTaskRunning("");
  } catch (const verify::ModuleError& error) {
    return verify::HaltForTaskFault(error.fault, error.what());
  }
  try {
    if (job.replay) {
      const auto found =
          verify::Replay(*task, candidate, options, daemon, job.replay_check, job.replay_probe);
      if (found) SendCounterexample(*found, job, host, daemon);
      return std::nullopt;
    }
    std::optional<verify::Halt> halt = verify::Audit(*task, candidate, options, daemon).halt;
    if (halt && halt->stage != verify::Stage::kTask && halt->last_output.empty()) {
      halt->last_output = remote.Finish();
    }
    return halt;
  } catch (const verify::Halt& halt) {
    return halt;
  } catch (const verify::ContextLost&) {
    throw;
  } catch (const std::exception&) {
    // The judge's own work may have failed because the candidate left it no memory.
    if (device.is_cpu()) throw;
    if (std::optional<verify::Halt> halt = on_card.HaltIfHoarding()) return halt;
    throw;
  }
}

}  // namespace

void RunJudge(ipc::Channel& daemon, const JudgeHost& host) {
  const ipc::Assignment job = daemon.Receive().body;
  DaemonLink link(daemon);
  try {
    if (const auto halt = AuditPair(job, host, link)) link.AddEvidence("halt", AsEvidence(*halt));
    link.Tell(ipc::kDone);
  } catch (const verify::ContextLost& error) {
    // The daemon knows which probe was running, and carries on in a new judge without it.
    std::cerr << error.what() << std::endl;
  } catch (const c10::Error& error) {
    link.Tell(ipc::kFailed, {{"message", error.what_without_backtrace()}});
  } catch (const std::exception& error) {
    link.Tell(ipc::kFailed, {{"message", error.what()}});
  }
}

}  // namespace assay::runner
