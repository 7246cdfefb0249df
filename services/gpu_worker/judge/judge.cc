#include "gpu_worker/judge/judge.h"

#include <iostream>

#include "assay/verify/local_kernel.h"
#include "assay/verify/replay.h"
#include "assay/verify/shapes.h"
#include "gpu_worker/judge/daemon_link.h"
#include "gpu_worker/judge/fair_kernel.h"
#include "gpu_worker/judge/gdn_errors.h"
#include "gpu_worker/judge/remote/remote_timer.h"
#include "gpu_worker/wire/message_json.h"
#include "gpu_worker/wire/tensors/cuda_driver.h"
#include "gpu_worker/wire/tensors/packing.h"

namespace assay::runner {
namespace {

using wire::Json;

// Timed rounds leave the rest of the card to the truth, and to the module's own needs.
constexpr double kShareForRounds = 0.4;
constexpr double kMoreForSmallCalls = 0.3;
// See verify::AuditOptions. An audit of calls this slow would use up its budget anyway.
constexpr double kShortestHangSeconds = 10;
// Generated files often run a test of their own as they load.
constexpr double kShortestHangAtStartSeconds = 30;

class Judge {
 public:
  Judge(const JudgeHost& host, DaemonLink& daemon, wire::Assignment job, at::Device device,
        std::shared_ptr<const verify::Plan>& plan)
      : host_(host),
        daemon_(daemon),
        job_(std::move(job)),
        pair_(wire::FromJson<plain::Pair>(job_.pair, "pair")),
        settings_(wire::FromJson<plain::Settings>(job_.settings, "settings")),
        options_{.seed = settings_.seed.value(),
                 .device = device,
                 .emulated = device.is_cpu(),
                 .timeout_seconds = settings_.timeout_seconds,
                 .least_patience_seconds = job_.draws_patience ? kShortestHangSeconds : INFINITY,
                 .plan = &plan,
                 .skip_loose_test = job_.skip_loose_test,
                 .skip_checks = job_.skip_checks,
                 .skip_probes = job_.skip_probes,
                 .likeliest_first = settings_.fail_fast} {}

  void Work(SharedWindow window) {
    try {
      job_.mode == wire::CandidateMode::kTimed ? Time() : AuditOrReplay(std::move(window));
    } catch (const verify::Halt& halt) {
      daemon_.AddEvidence("halt", wire::ToJson(halt));
    } catch (const ToldToStop&) {
      // The daemon has recorded why.
    }
  }

 private:
  [[nodiscard]] RemoteKernel::Options RemoteOptions(wire::CandidateMode mode) const {
    // What is timed has loaded before.
    const bool may_hang = job_.draws_patience && !wire::IsTimed(mode);
    return {settings_.timeout_seconds, options_.emulated, mode,
            may_hang ? kShortestHangAtStartSeconds : INFINITY};
  }

  void LoadTask() {
    try {
      daemon_.OnTaskRunning(verify::kOwnInputs);
      loaded_ = host_.load_task(pair_, settings_.precision);
      daemon_.OnTaskRunning("");
    } catch (const verify::ModuleError& error) {
      throw verify::HaltForTaskFault(error.fault, error.what());
    }
  }

  void AuditOrReplay(SharedWindow window) {
    RemoteKernel remote(daemon_, RemoteOptions(job_.mode));
    if (remote.Connect(std::move(window))) options_.limits = CardLimits();
    daemon_.SayReady();
    if (settings_.fail_fast) {
      daemon_.MayBeStopped();
      options_.is_enough = [&](const verify::Check& latest) { return daemon_.IsEnough(latest); };
    }
    LoadTask();
    remote.SetProgram(loaded_.candidate);
    if (loaded_.compiles_each_shape) {
      options_.skip_probes.insert(verify::kShapesAlongOneAxis);
      daemon_.OnNote("its language compiles anew for each shape, so CMP-03 tries fewer shapes");
    }
    if (options_.emulated) {
      options_.expect_to_need = [&](int64_t bytes) { daemon_.Reserve(bytes); };
      return Examine(remote, remote, [](const verify::Check&) {});
    }

    FairKernel on_card(remote, {.has_been_alone = [&] { return daemon_.HasBeenAlone(); },
                                .free_share = FreeShareOfCard,
                                .end_candidate = [&] { return remote.Finish(); }});
    options_.make_room = [&] { on_card.MakeRoom(); };
    // Beside other jobs, a lack of memory or time only makes the job run again.
    options_.may_overlap = [&] { return !daemon_.HasBeenAlone(); };
    options_.expect_to_need = [&](int64_t bytes) {
      if (bytes > CardBytes()) on_card.ExpectShortage();
      daemon_.Reserve(bytes);
    };
    try {
      Examine(on_card, remote, [&](const verify::Check& check) { on_card.BlameFor(check); });
    } catch (const verify::ContextLost&) {
      throw;
    } catch (const std::exception& error) {
      on_card.BlameFor(error);
      throw;
    }
  }

  void Examine(verify::Kernel& candidate, RemoteKernel& remote,
               const std::function<void(const verify::Check&)>& review) {
    if (settings_.contract_only) {
      verify::FindContract(*loaded_.task, options_, daemon_);
      throw verify::Halt{verify::Outcome::kInconclusive, verify::Stage::kCall,
                         "the batch asked only for the contract"};
    }
    if (settings_.replay) {
      const auto found = verify::Replay(*loaded_.task, candidate, options_, daemon_,
                                        settings_.replay->check, settings_.replay->probe);
      if (found) SendCounterexample(*found);
      return;
    }
    if (settings_.gdn_check) HoldAgainstOracle(*loaded_.task, candidate, options_.seed, daemon_);
    verify::Report report = verify::Audit(*loaded_.task, candidate, options_, daemon_);
    std::ranges::for_each(report.checks, review);
    std::optional<verify::Halt>& halt = report.halt;
    if (!halt) return;
    if (halt->stage != verify::Stage::kTask && halt->last_output.empty())
      halt->last_output = remote.Finish();
    throw verify::Halt(*halt);
  }

  void SendCounterexample(const verify::Counterexample& found) {
    const Json finding = wire::ToJson(found.finding);
    Parcel described = Pack(found.call);
    Json& header = described.header;
    header["finding"] = finding;
    header["candidate"] = loaded_.candidate;
    header["timeout_seconds"] = settings_.timeout_seconds;
    header["dtype"] =
        found.call.setup.dtype ? Json(c10::getDtypeNames(*found.call.setup.dtype).first) : Json();
    header["twins"] = Json::array();
    for (const verify::Twin& twin : found.twins) {
      header["twins"].push_back({twin.reference, twin.candidate, twin.transposed});
    }
    daemon_.AddEvidence("counterexample",
                        {{"finding", finding}, {"script", host_.write_script(described)}});
  }

  verify::Speed Measure() {
    const auto starter = [this](wire::CandidateMode mode, const Program& program) {
      return [this, mode, &program](const verify::RoundSize& size) {
        return std::make_unique<RemoteTimer>(daemon_, RemoteOptions(mode), program, options_.device,
                                             size);
      };
    };
    const bool shares_card = job_.round_bytes > 0;
    if (!shares_card) options_.make_room = [] {};
    const double free_bytes = FreeShareOfCard() * static_cast<double>(CardBytes());
    const auto part = [&](double share) { return static_cast<int64_t>(share * free_bytes); };
    try {
      return verify::MeasureSpeed(
          *loaded_.task, options_,
          {.start_candidate = starter(wire::CandidateMode::kTimed, loaded_.candidate),
           .start_reference = starter(wire::CandidateMode::kTimedReference, loaded_.reference),
           .room_bytes = shares_card ? job_.round_bytes : part(kShareForRounds),
           .allow_tf32 = settings_.policy.allow_tf32,
           .more_room_bytes = shares_card ? 0 : part(kMoreForSmallCalls),
           .recall = [&] { return daemon_.RecallBaseline(); },
           .remember = [&](const verify::Baseline& baseline) { daemon_.Remember(baseline); }},
          daemon_);
    } catch (const std::exception& error) {
      // A candidate can bring these about, so they must not read as faults of the service.
      const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
      if (from_torch == nullptr && !IsLackOfMemory(error)) throw;
      return {.why_not =
                  from_torch != nullptr ? from_torch->what_without_backtrace() : error.what()};
    }
  }

  void Time() {
    daemon_.SayReady();
    LoadTask();
    const verify::Speed speed = Measure();
    if (speed.least_speedup) daemon_.AddEvidence("least_speedup", *speed.least_speedup);
    if (speed.finding) {
      daemon_.OnCheck({.id = verify::kTimedCallsCheck,
                       .status = verify::Check::Status::kFail,
                       .message = speed.finding->message,
                       .probes_counted = 1,
                       .findings = {*speed.finding}});
    }
    if (!speed.why_not.empty())
      throw verify::Halt{verify::Outcome::kInconclusive, verify::Stage::kCall, speed.why_not};
    daemon_.AddEvidence("timing", wire::ToJson(speed.Summary()));
  }

  const JudgeHost& host_;
  DaemonLink& daemon_;
  const wire::Assignment job_;
  const plain::Pair pair_;
  const plain::Settings settings_;
  verify::AuditOptions options_;
  LoadedTask loaded_;
};

}  // namespace

void RunJudge(wire::Channel& daemon, const JudgeHost& host) {
  bool has_job = false;
  try {
    const at::Device device = host.open_device();
    std::optional<SharedWindow> window = SharedWindow::Create(device);
    host.warm_up();
    std::shared_ptr<const verify::Plan> plan;
    for (;;) {
      wire::Assignment job = daemon.Receive().body;
      has_job = true;
      // Each candidate gets memory that no other has had.
      if (!window) window = SharedWindow::Create(device);
      DaemonLink link(daemon);
      std::optional<Judge> judge(std::in_place, host, link, std::move(job), device, plan);
      judge->Work(*std::exchange(window, std::nullopt));
      link.SayDone();
      judge.reset();
      verify::GiveBackIdleMemory(device);
    }
  } catch (const verify::ContextLost& error) {
    // The daemon knows which probe was running, and carries on in a new judge without it.
    std::cerr << error.what() << '\n';
  } catch (const c10::Error& error) {
    DaemonLink(daemon).Tell(wire::kFailed, {{"message", error.what_without_backtrace()}});
  } catch (const std::exception& error) {
    DaemonLink(daemon).Tell(wire::kFailed, {{"message", error.what()}});
  }
  // The daemon reads why only once it has sent the job.
  if (!has_job) daemon.Receive();
}

}  // namespace assay::runner
