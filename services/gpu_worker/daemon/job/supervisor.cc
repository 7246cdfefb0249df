#include "gpu_worker/daemon/job/supervisor.h"

#include <google/protobuf/util/json_util.h>
#include <spdlog/spdlog.h>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/halts.h"
#include "gpu_worker/daemon/job/host_blame.h"
#include "gpu_worker/daemon/job/neighbours.h"
#include "gpu_worker/sandbox/host/host_watch.h"
#include "verdict/policy.h"
#include "verdict/reward.h"

namespace assay::worker {
namespace {

using wire::Json;

// The whole audit may take this many time-outs, or the floor if that is more.
constexpr double kBudgetTimeouts = 6;
constexpr double kBudgetFloorSeconds = 600;
// The task's code gets the candidate's time-out and this much more, for fp64 and cold libraries.
constexpr double kTaskGraceSeconds = 30;
constexpr double kDyingSeconds = 10;
constexpr double kLongCallSeconds = 0.5;
// A reference with a device assert can take one judge down for each probe outside its domain.
constexpr size_t kMaxJudges = 48;
// Together these keep a report within what gRPC will carry.
constexpr size_t kMaxEventBytes = kMaxMessageBytes / 4;
constexpr size_t kMaxEvidenceBytes = kMaxMessageBytes / 2;

Json AsJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string text;
  const auto status = google::protobuf::util::MessageToJsonString(message, &text, options);
  if (!status.ok()) throw ServiceError(status.ToString());
  return Json::parse(text);
}

v1::Verdict EvidenceIn(const Json& evidence) {
  v1::Verdict part;
  const auto status = google::protobuf::util::JsonStringToMessage(evidence.dump(), &part);
  if (!status.ok()) throw ServiceError("the judge's evidence is malformed: " + status.ToString());
  return part;
}

v1::Settings WithTimeout(v1::Settings settings) {
  if (settings.timeout_seconds() == 0) settings.set_timeout_seconds(kDefaultTimeoutSeconds);
  return settings;
}

class Supervisor {
 public:
  Supervisor(Supervision& supervision, const v1::Job& job, wire::CandidateMode mode,
             v1::Verdict& verdict)
      : supervision_(supervision),
        runner_(supervision.runner),
        device_(supervision.device),
        verdict_(verdict),
        settings_(WithTimeout(job.settings())),
        neighbours_(*device_.share, supervision.turn, supervision.stop),
        assignment_{.pair = AsJson(job.pair()),
                    .settings = AsJson(settings_),
                    .draws_patience = job.settings().timeout_seconds() == 0,
                    .mode = mode,
                    .round_bytes = supervision.round_bytes},
        unused_candidate_(std::move(supervision.pair.candidate)),
        budget_seconds_(
            std::max(kBudgetFloorSeconds, kBudgetTimeouts * settings_.timeout_seconds())),
        budget_(wire::After(budget_seconds_)) {}

  void Run() {
    while (!RunOneJudge()) {
      neighbours_.Resume();
      EndCandidate();
      earlier_stages_ = verdict_.stages();
      assignment_.skip_loose_test = verdict_.has_loose_test() && !settings_.has_replay();
      for (const v1::Check& check : verdict_.checks()) assignment_.skip_checks.insert(check.id());
    }
    neighbours_.Resume();
    EndCandidate();
    // Only its end tells whether a judge that gave up waiting had itself been paused.
    if (std::unique_ptr<JudgeSandbox>& judge = supervision_.pair.judge;
        judge && verdict_.has_halt() &&
        wire::SecondsSince(started_) > settings_.timeout_seconds()) {
      End(*judge->process);
      judge.reset();
    }
    DiscardIfHostIsToBlame(verdict_, host_trouble_, runner_.folder());
  }

 private:
  const sandbox::Ending& End(sandbox::Sandbox& sandbox, double grace_seconds = 0) {
    const sandbox::Ending& ending = sandbox.End(grace_seconds);
    if (host_trouble_.empty()) host_trouble_ = ending.host_trouble;
    return ending;
  }

  void EndCandidate() {
    if (candidate_) End(*candidate_);
    candidate_.reset();
  }

  // False once the task's time or the budget is up.
  bool AwaitJudge(const wire::Channel& judge) {
    while (wire::Clock::now() <
           (task_probe_.empty() ? budget_ : std::min(budget_, task_deadline_))) {
      const wire::Deadline soon = wire::Clock::now() + sandbox::kShortestPause;
      const bool spoke = AwaitMessage(judge, soon, supervision_.stop);
      neighbours_.ResumeIfOverdue();
      neighbours_.SetInLongCall(!device_.card.empty() &&
                                wire::SecondsSince(progressed_at_) > kLongCallSeconds);
      wire::Clock::duration lost = neighbours_.TakeTimeLost();
      // Ctrl-Z stops the worker alone, which no keeper sees. That time is not counted either.
      if (const auto late = wire::Clock::now() - soon; late > sandbox::kShortestPause) lost += late;
      budget_ += lost;
      task_deadline_ += lost;
      if (spoke) return true;
    }
    return false;
  }

  // Returns false if the task's code took the judge down on a probe, and a new judge should go on.
  bool RunOneJudge() {
    std::unique_ptr<JudgeSandbox> held = std::move(supervision_.pair.judge);
    const bool of_pair = held != nullptr;
    if (!of_pair) {
      held = std::make_unique<JudgeSandbox>(runner_.folder());
      held->process = runner_.Start(
          device_, held->scratch,
          {.role = "judge", .keeps_time = assignment_.mode == wire::CandidateMode::kTimed});
    }
    sandbox::Sandbox* judge = held->process.get();
    judge_is_used_ = held->jobs_done > 0;
    task_probe_.clear();
    try {
      judge->channel().Send(assignment_, {}, budget_);
      while (AwaitJudge(judge->channel())) {
        if (Handle(judge->channel().Receive(wire::After(kDyingSeconds)).body, *judge)) continue;
        if (of_pair) supervision_.pair.judge = std::move(held);
        return true;
      }
    } catch (const wire::ChannelError&) {
      const sandbox::Ending& ending = End(*judge, kDyingSeconds);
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
    if (wire::Clock::now() >= budget_) return HaltForBudget();
    if (!device_.card.empty() && !supervision_.turn.HasBeenAlone())
      throw ServiceError("the task ran out of time beside other jobs");
    return GiveUpProbe(v1::OUTCOME_INCONCLUSIVE, "the task did not answer in time",
                       End(*judge).last_output);
  }

  // Without a card, a slow candidate may be the interpreter's doing.
  bool HaltForBudget() {
    if (device_.card.empty() || !IsCandidateToBlameForTime(verdict_.stages(), budget_seconds_)) {
      return Halt(v1::OUTCOME_INCONCLUSIVE, v1::Halt::STAGE_SERVICE,
                  fmt::format("the audit used up its budget of {} s", budget_seconds_));
    }
    if (!supervision_.turn.HasBeenAlone())
      throw ServiceError("the candidate used up the audit's budget beside other jobs");
    return Halt(v1::OUTCOME_FAIL, v1::Halt::STAGE_CALL,
                fmt::format("its calls used up the audit's budget of {} s", budget_seconds_));
  }

  // `outcome` applies if the probe was one that no audit can do without.
  bool GiveUpProbe(v1::Outcome outcome, const std::string& why, const std::string& last_output) {
    // If the host or earlier jobs may be the cause, the job starts again and no probe is skipped.
    if (task_probe_ == runner_.own_inputs() || judge_is_used_ || !host_trouble_.empty())
      return Halt(outcome, v1::Halt::STAGE_TASK, why, last_output);
    if (!assignment_.skip_probes.insert(task_probe_).second ||
        assignment_.skip_probes.size() == kMaxJudges) {
      return Halt(v1::OUTCOME_INCONCLUSIVE, v1::Halt::STAGE_TASK, "on too many probes, " + why,
                  last_output);
    }
    return false;
  }

  // Returns false once the judge has finished.
  bool Handle(const Json& message, sandbox::Sandbox& sandbox) {
    wire::Channel& judge = sandbox.channel();
    if (message.dump().size() > kMaxEventBytes) throw ServiceError("the judge said too much");
    const std::string event = message.at("event");
    if (event != wire::kAskStanding) {
      progressed_at_ = wire::Clock::now();
      neighbours_.SetInLongCall(false);
    }
    if (event == wire::kTaskRunning) {
      task_probe_ = message.at("probe");
      task_deadline_ = wire::After(settings_.timeout_seconds() + kTaskGraceSeconds);
    } else if (event == wire::kEvidence) {
      Merge(EvidenceIn(message.at("verdict")));
    } else if (event == wire::kAskIfToStop) {
      judge.Send({{"stop", StopEarly()}}, {}, budget_);
    } else if (event == wire::kAskIfEnough) {
      judge.Send({{"enough", MayCutShort(EvidenceIn(message.at("verdict")))}}, {}, budget_);
    } else if (event == wire::kShareBaseline && supervision_.task) {
      TaskNotes& notes = device_.share->notes();
      notes.Add(*supervision_.task, {.baseline = message.value("baseline", Json())});
      judge.Send({{"baseline", notes.Of(*supervision_.task).baseline}}, {}, budget_);
    } else if (event == wire::kReady) {
      supervision_.ticket.reset();
    } else if (event == wire::kStartCandidate) {
      StartCandidate(message.at("mode"));
      judge.Send(Json::object(), {candidate_->channel().descriptor()}, budget_);
      candidate_->channel().Close();
    } else if (event == wire::kEndCandidate && candidate_) {
      judge.Send(
          End(*candidate_, std::clamp(message.value("grace_seconds", 0.0), 0.0, kDyingSeconds)), {},
          budget_);
    } else if (event == wire::kAskStanding) {
      judge.Send(neighbours_.Standing(), {}, budget_);
    } else if (event == wire::kReserve) {
      judge.Send({{"granted", neighbours_.Reserve(message.at("bytes"), verdict_.has_loose_test())}},
                 {}, budget_);
    } else if (event == wire::kPauseOthers && candidate_) {
      neighbours_.Pause({sandbox.brake(), candidate_->brake()}, message.at("to_measure"));
      judge.Send(Json::object(), {}, budget_);
    } else if (event == wire::kResumeOthers) {
      judge.Send({{"held", neighbours_.Resume(message.at("in_vain"))}}, {}, budget_);
    } else if (event != wire::kDone && event != wire::kCompiling) {
      throw ServiceError("the judge failed: " + message.value("message", event));
    }
    return event != wire::kDone;
  }

  void StartCandidate(wire::CandidateMode mode) {
    neighbours_.Resume();  // A new sandbox would be paused with theirs.
    EndCandidate();
    candidate_ = std::move(unused_candidate_);
    if (candidate_ && mode == supervision_.pair.mode) return;
    candidate_.reset();
    const bool apart = mode == wire::CandidateMode::kTimedReference;
    candidate_ = runner_.Start(
        device_,
        apart ? reference_scratch_.emplace(runner_.folder()) : supervision_.pair.candidate_scratch,
        {.role = "candidate", .mode = mode});
  }

  bool MayCutShort(const v1::Verdict& latest) {
    const bool may = supervision_.stop_under && latest.checks_size() == 1 &&
                     HasFoundEnough(*supervision_.stop_under, latest.checks(0));
    cut_short_ |= may;
    return may;
  }

  // Under a milder policy, the probes that never ran still prevent a pass.
  bool StopEarly() {
    return supervision_.stop_under && !verdict_.has_halt() &&
           (cut_short_ || verdict_.checks_size() < std::ssize(runner_.check_ids())) &&
           DecideUnder(*supervision_.stop_under, verdict_).outcome == v1::OUTCOME_FAIL &&
           IsFailureGraded(*supervision_.stop_under, verdict_) &&
           Halt(v1::OUTCOME_INCONCLUSIVE, v1::Halt::STAGE_CALL,
                "the batch asked to stop at the first failure");
  }

  void MergeStages(const v1::Stages& latest) {
    v1::Stages& stages = *verdict_.mutable_stages();
    stages.set_compile(earlier_stages_.compile() + latest.compile());
    stages.set_reference(earlier_stages_.reference() + latest.reference());
    stages.set_candidate(earlier_stages_.candidate() + latest.candidate());
    stages.set_probes(earlier_stages_.probes() + latest.probes());
  }

  // The task's code runs in the judge, so only the fields that are a judge's to give are taken.
  void Merge(const v1::Verdict& part) {
    if (verdict_.ByteSizeLong() + part.ByteSizeLong() > kMaxEvidenceBytes) {
      throw ServiceError("the judge's evidence is too large");
    }
    if (part.has_loose_test()) verdict_.set_loose_test(part.loose_test());
    if (part.has_halt()) *verdict_.mutable_halt() = part.halt();
    if (part.has_counterexample()) *verdict_.mutable_counterexample() = part.counterexample();
    if (part.has_timing()) *verdict_.mutable_timing() = part.timing();
    if (part.has_least_speedup()) verdict_.set_least_speedup(part.least_speedup());
    if (part.has_contract()) {
      *verdict_.mutable_contract() = part.contract();
      *verdict_.mutable_inferred() = part.inferred();
    }
    if (part.workloads_size() > 0) *verdict_.mutable_workloads() = part.workloads();
    if (part.has_gdn()) *verdict_.mutable_gdn() = part.gdn();
    if (part.has_stages()) MergeStages(part.stages());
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

  Supervision& supervision_;
  Runner& runner_;
  const Device& device_;
  v1::Verdict& verdict_;
  const v1::Settings settings_;
  Neighbours neighbours_;
  wire::Assignment assignment_;
  std::unique_ptr<sandbox::Sandbox> unused_candidate_;
  const double budget_seconds_;
  const wire::Deadline started_ = wire::Clock::now();
  wire::Deadline budget_;
  // When the judge last said more than that it still waits.
  wire::Deadline progressed_at_ = started_;

  // The probe for which the task's code is running, if it is.
  std::string task_probe_;
  wire::Deadline task_deadline_;
  bool judge_is_used_ = false;
  bool cut_short_ = false;
  // The first that any of the job's sandboxes met.
  std::string host_trouble_;
  // Of the judges that have died.
  v1::Stages earlier_stages_;
  std::optional<sandbox::Scratch> reference_scratch_;
  std::unique_ptr<sandbox::Sandbox> candidate_;
};

}  // namespace

v1::Verdict Supervise(Supervision supervision, const v1::Job& job, wire::CandidateMode mode) {
  v1::Verdict verdict;
  try {
    Supervisor(supervision, job, mode, verdict).Run();
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    SetHalt(verdict, v1::OUTCOME_ERROR, v1::Halt::STAGE_SERVICE, error.what());
  }
  return verdict;
}

}  // namespace assay::worker
