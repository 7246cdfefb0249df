#include "gpu_worker/daemon/attempt.h"

#include <google/protobuf/util/json_util.h>
#include <spdlog/spdlog.h>

#include "common/bounds.h"
#include "common/errors.h"
#include "common/replay_halt.h"
#include "gpu_worker/ipc/judge_protocol.h"

namespace assay::worker {
namespace {

using ipc::Json;

// The whole audit may take this many time-outs, or the floor if that is more.
constexpr double kBudgetTimeouts = 6;
constexpr double kBudgetFloorSeconds = 600;
// The task's code gets the candidate's time-out and this much more, for fp64 and cold libraries.
constexpr double kTaskGraceSeconds = 30;
constexpr double kDyingSeconds = 10;
// A reference with a device assert can take one judge down for each probe outside its domain.
constexpr size_t kMaxJudges = 48;
// Together these keep a report within what gRPC will carry.
constexpr size_t kMaxEventBytes = kMaxMessageBytes / 4;
constexpr size_t kMaxEvidenceBytes = kMaxMessageBytes / 2;

void SetHalt(v1::Verdict& verdict, v1::Outcome outcome, v1::Halt::Stage stage,
             const std::string& message, const std::string& last_output = "") {
  v1::Halt& halt = *verdict.mutable_halt();
  halt.set_outcome(outcome);
  halt.set_stage(stage);
  halt.set_message(message);
  halt.set_last_output(last_output);
}

class Supervisor {
 public:
  Supervisor(Runner& runner, const Device& device, const DeviceShare::Turn& turn,
             const v1::Job& job, const std::stop_token& stop, v1::Verdict& verdict)
      : runner_(runner),
        device_(device),
        turn_(turn),
        stop_(stop),
        verdict_(verdict),
        assignment_{.reference = job.pair().reference(),
                    .candidate = job.pair().candidate(),
                    .seed = job.settings().seed(),
                    .timeout_seconds = job.settings().timeout_seconds(),
                    .has_cuda_compiler = !device.card.empty() && runner.has_nvcc(),
                    .replay = job.settings().has_replay(),
                    .replay_check = job.settings().replay().check(),
                    .replay_probe = job.settings().replay().probe()},
        budget_seconds_(
            std::max(kBudgetFloorSeconds, kBudgetTimeouts * assignment_.timeout_seconds)),
        budget_(ipc::After(budget_seconds_)) {}

  void Run() {
    while (!RunOneJudge()) {
      candidate_.reset();
      assignment_.skip_loose_test = verdict_.has_loose_test() && !assignment_.replay;
      for (const v1::Check& check : verdict_.checks()) assignment_.skip_checks.insert(check.id());
    }
  }

 private:
  // Returns false if the task's code took the judge down on a probe, and a new judge should go on.
  bool RunOneJudge() {
    const sandbox::Scratch scratch(runner_.folder());
    const auto judge = runner_.Start("judge", device_, scratch);
    task_probe_.clear();
    try {
      judge->channel().Send(assignment_, {}, budget_);
      while (AwaitMessage(judge->channel(),
                          task_probe_.empty() ? budget_ : std::min(budget_, task_deadline_),
                          stop_)) {
        if (!Handle(judge->channel().Receive(ipc::After(kDyingSeconds)).body, judge->channel()))
          return true;
      }
    } catch (const ipc::ChannelError&) {
      const sandbox::Ending& ending = judge->End(kDyingSeconds);
      // The task's tensors, or something that it left running, went over a limit between probes.
      if (task_probe_.empty() && ending.stopped && !ending.our_fault) {
        return Halt(v1::OUTCOME_INCONCLUSIVE, v1::Halt::STAGE_TASK,
                    "the task's process " + ending.how, ending.last_output);
      }
      if (ending.our_fault || task_probe_.empty()) {
        return Halt(v1::OUTCOME_ERROR, v1::Halt::STAGE_SERVICE, "the judge's sandbox " + ending.how,
                    ending.last_output);
      }
      // A task that needs more than our limits allow is not defective.
      return GiveUpProbe(ending.stopped ? v1::OUTCOME_INCONCLUSIVE : v1::OUTCOME_TASK_DEFECT,
                         "the task's process " + ending.how, ending.last_output);
    }
    if (ipc::Clock::now() >= budget_) {
      return Halt(v1::OUTCOME_INCONCLUSIVE, v1::Halt::STAGE_SERVICE,
                  fmt::format("the audit used up its budget of {} s", budget_seconds_));
    }
    if (!device_.card.empty() && !turn_.HasBeenAlone())
      throw ServiceError("the task ran out of time beside other jobs");
    return GiveUpProbe(v1::OUTCOME_INCONCLUSIVE, "the task did not answer in time",
                       judge->End().last_output);
  }

  // `outcome` applies if the probe was one that no audit can do without.
  bool GiveUpProbe(v1::Outcome outcome, const std::string& why, const std::string& last_output) {
    if (task_probe_ == runner_.own_inputs())
      return Halt(outcome, v1::Halt::STAGE_TASK, why, last_output);
    if (!assignment_.skip_probes.insert(task_probe_).second ||
        assignment_.skip_probes.size() == kMaxJudges) {
      return Halt(v1::OUTCOME_INCONCLUSIVE, v1::Halt::STAGE_TASK, "on too many probes, " + why,
                  last_output);
    }
    return false;
  }

  // Returns false once the judge has finished.
  bool Handle(const Json& message, ipc::Channel& judge) {
    if (message.dump().size() > kMaxEventBytes) throw ServiceError("the judge said too much");
    const std::string event = message.at("event");
    if (event == ipc::kTaskRunning) {
      task_probe_ = message.at("probe");
      task_deadline_ = ipc::After(assignment_.timeout_seconds + kTaskGraceSeconds);
    } else if (event == ipc::kEvidence) {
      Merge(message.at("verdict"));
    } else if (event == ipc::kStartCandidate) {
      candidate_.reset();
      candidate_ = runner_.Start("candidate", device_, candidate_scratch_);
      judge.Send(Json::object(), {candidate_->channel().descriptor()}, budget_);
      candidate_->channel().Close();
    } else if (event == ipc::kEndCandidate && candidate_) {
      judge.Send(
          candidate_->End(std::clamp(message.value("grace_seconds", 0.0), 0.0, kDyingSeconds)), {},
          budget_);
    } else if (event == ipc::kAskIfAlone) {
      judge.Send({{"alone", turn_.HasBeenAlone()}}, {}, budget_);
    } else if (event != ipc::kDone) {
      throw ServiceError("the judge failed: " + message.value("message", event));
    }
    return event != ipc::kDone;
  }

  // The task's code runs in the judge, so only the fields that are a judge's to give are taken.
  void Merge(const Json& evidence) {
    v1::Verdict part;
    const auto status = google::protobuf::util::JsonStringToMessage(evidence.dump(), &part);
    if (!status.ok()) throw ServiceError("the judge's evidence is malformed: " + status.ToString());
    if (verdict_.ByteSizeLong() + part.ByteSizeLong() > kMaxEvidenceBytes) {
      throw ServiceError("the judge's evidence is too large");
    }
    if (part.has_loose_test()) verdict_.set_loose_test(part.loose_test());
    if (part.has_halt()) *verdict_.mutable_halt() = part.halt();
    if (part.has_counterexample()) *verdict_.mutable_counterexample() = part.counterexample();
    verdict_.mutable_checks()->MergeFrom(part.checks());
    for (const std::string& note : part.notes()) {
      if (std::count(verdict_.notes().begin(), verdict_.notes().end(), note) == 0)
        verdict_.add_notes(note);
    }
  }

  bool Halt(v1::Outcome outcome, v1::Halt::Stage stage, const std::string& message,
            const std::string& last_output = "") {
    SetHalt(verdict_, outcome, stage, message, last_output);
    return true;
  }

  Runner& runner_;
  const Device& device_;
  const DeviceShare::Turn& turn_;
  const std::stop_token& stop_;
  v1::Verdict& verdict_;
  ipc::Assignment assignment_;
  const double budget_seconds_;
  const ipc::Deadline budget_;

  // The probe for which the task's code is running, if it is.
  std::string task_probe_;
  ipc::Deadline task_deadline_;
  // Outlives each process, so that a crash does not cost the candidate its compiled kernels.
  const sandbox::Scratch candidate_scratch_{runner_.folder()};
  std::unique_ptr<sandbox::Sandbox> candidate_;
};

// Puts the checks in their fixed order, and adds those that never ran.
void ListEveryCheck(const std::vector<std::string>& ids, v1::Verdict& verdict) {
  google::protobuf::RepeatedPtrField<v1::Check> ran;
  ran.Swap(verdict.mutable_checks());
  for (const std::string& id : ids) {
    v1::Check& check = *verdict.add_checks();
    const auto found = std::find_if(ran.begin(), ran.end(),
                                    [&](const v1::Check& other) { return other.id() == id; });
    if (found != ran.end()) {
      check = *found;
      continue;
    }
    check.set_id(id);
    check.set_status(v1::Check::STATUS_NOT_APPLICABLE);
    check.set_message("not run: the audit ended early");
    if (!verdict.has_halt()) {
      SetHalt(verdict, v1::OUTCOME_ERROR, v1::Halt::STAGE_SERVICE, "the judge left out " + id);
    }
  }
}

v1::Verdict Supervise(Runner& runner, const Device& device, const DeviceShare::Turn& turn,
                      const v1::Job& job, const std::stop_token& stop) {
  v1::Verdict verdict;
  try {
    if (!job.has_pair()) throw ServiceError("this worker is too old for this kind of job");
    Supervisor(runner, device, turn, job, stop, verdict).Run();
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    SetHalt(verdict, v1::OUTCOME_ERROR, v1::Halt::STAGE_SERVICE, error.what());
  }
  return verdict;
}

}  // namespace

v1::Verdict Attempt(Runner& runner, const Device& device, DeviceShare& share, const v1::Job& job,
                    const std::stop_token& stop) {
  const ipc::Deadline started = ipc::Clock::now();
  DeviceShare::Turn turn(share, stop);
  v1::Verdict verdict = Supervise(runner, device, turn, job, stop);
  // On a crowded card the judge fails rather than blame anyone for a lack of memory or time.
  if (verdict.halt().outcome() == v1::OUTCOME_ERROR && !device.card.empty() &&
      !turn.HasBeenAlone()) {
    spdlog::info("{:?} will run again alone, since {}", job.pair().id(), verdict.halt().message());
    turn.BecomeAlone(stop);
    verdict = Supervise(runner, device, turn, job, stop);
    verdict.add_notes("it was run again with the card to itself");
  }
  if (job.settings().has_replay() && !verdict.has_halt()) {
    SetHalt(verdict, v1::OUTCOME_INCONCLUSIVE, v1::Halt::STAGE_SERVICE, kReplayRanToItsEnd);
  }
  ListEveryCheck(runner.check_ids(), verdict);
  if (device.card.empty())
    verdict.add_notes("no GPU was used: Triton kernels ran in Triton's interpreter");
  verdict.set_device(device.name);
  *verdict.mutable_environment() = runner.environment();
  verdict.set_seconds(std::chrono::duration<double>(ipc::Clock::now() - started).count());
  return verdict;
}

}  // namespace assay::worker
