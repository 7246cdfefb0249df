#include "gpu_worker/daemon/job/attempt.h"

#include <spdlog/spdlog.h>

#include "base/bounds.h"
#include "base/halts.h"
#include "gpu_worker/daemon/job/supervisor.h"
#include "verdict/policy.h"
#include "verdict/reward.h"
#include "verdict/suspect_lines.h"

namespace assay::worker {
namespace {

// Bounds on the memory of a timed round beside other jobs. With the most, calls that only move
// their data fill a millisecond.
constexpr int64_t kLeastRoundBytes = int64_t{512} << 20;
constexpr int64_t kMostRoundBytes = int64_t{8} << 30;
// In what the job reserved, which is two to four times a call's part of a round.
constexpr int64_t kRoundInReserves = 100;
// Enough to hold every round's tensors until the last, so that other jobs are paused only once.
constexpr int64_t kAllRoundsInReserves = 400;

// Only a guess, which spares such a candidate a second start.
wire::CandidateMode LikelyMode(const std::string& candidate) {
  for (const char* word : {"Stream(", "StreamCreate", "CUDAGraph"}) {
    if (candidate.find(word) != std::string::npos) return wire::CandidateMode::kStreams;
  }
  return wire::CandidateMode::kOneStream;
}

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
    check.set_message(kNotRun);
    if (!verdict.has_halt()) {
      SetHalt(verdict, v1::OUTCOME_ERROR, v1::Halt::STAGE_SERVICE, "the judge left out " + id);
    }
  }
}

// The measurement's check has the findings on timed calls.
void AddFindings(const v1::Check& measured, v1::Verdict& verdict) {
  for (v1::Check& check : *verdict.mutable_checks()) {
    if (check.id() != measured.id()) continue;
    check.mutable_findings()->MergeFrom(measured.findings());
    check.set_probes_counted(check.probes_counted() + measured.probes_counted());
    check.set_status(measured.status());
    check.set_message(measured.message());
  }
}

// Whether the audit ended for something that happened in the judge's process.
bool FaultsTheJudge(const v1::Verdict& verdict) {
  return verdict.has_halt() && (verdict.halt().stage() == v1::Halt::STAGE_TASK ||
                                verdict.halt().outcome() == v1::OUTCOME_ERROR);
}

// Whether the task's survey, in which no candidate has a part, found it defective.
bool HoldsForAnyCandidate(const v1::Verdict& verdict) {
  return verdict.halt().outcome() == v1::OUTCOME_TASK_DEFECT && verdict.has_contract() &&
         verdict.stages().compile() == 0 && verdict.stages().candidate() == 0;
}

bool HaltMentions(const v1::Verdict& verdict, const char* words) {
  return verdict.halt().message().find(words) != std::string::npos;
}

// Whether a measurement beside other jobs gave no result, and might without them. "timed" is in
// what libverify says of a call that raised.
bool MayNeedTheCard(const v1::Verdict& measured, bool rounds_were_cut) {
  if (!measured.has_halt() || measured.checks_size() > 0) return false;
  if (HaltMentions(measured, "no answer within")) return false;
  return measured.halt().outcome() == v1::OUTCOME_ERROR || rounds_were_cut ||
         HaltMentions(measured, "memory") || HaltMentions(measured, "timed");
}

class Attempter {
 public:
  Attempter(const Workplace& place, const v1::Job& job, const std::stop_token& stop)
      : place_(place),
        job_(job),
        settings_(job.settings()),
        stop_(stop),
        share_(*place.device.share),
        task_(std::hash<std::string>()(job.batch_id() + TaskSideOf(job.pair()))),
        turn_(share_, stop, share_.notes().Of(task_).need) {
    if (turn_.HasAll()) place_.supply.DropSpares();
  }

  v1::Verdict Run() {
    if (std::optional<v1::Verdict> known = share_.notes().Of(task_).defect) {
      known->clear_stages();
      return *known;
    }
    std::unique_ptr<JudgeSandbox> kept = place_.kept.TakeFor(job_);
    const bool used_judge = kept != nullptr;
    v1::Verdict verdict = Audit(std::move(kept));
    // One that found nothing at all was more likely broken than crowded.
    if (used_judge && FaultsTheJudge(verdict) && (!WasCrowded(verdict) || !verdict.has_stages())) {
      spdlog::info("{:?} will run again with a new judge, since {}", job_.pair().id(),
                   verdict.halt().message());
      verdict = Audit();
    }
    // Spares remember the host's troubles from long before the job.
    if (used_spare_ && verdict.halt().outcome() == v1::OUTCOME_ERROR && !WasCrowded(verdict)) {
      place_.supply.DropSpares();
      verdict = Audit();
    }
    for (bool guessed = false; WasCrowded(verdict);) {
      const int64_t bytes = RoomAfter(verdict, guessed);
      spdlog::info("{:?} will run again {}, since {}", job_.pair().id(),
                   bytes < share_.bytes() ? fmt::format("with {} MiB", bytes >> 20) : "alone",
                   verdict.halt().message());
      Restart(bytes);
      verdict = Audit();
      if (bytes == DeviceShare::kAll) verdict.add_notes("it was run again with the card to itself");
    }
    if (settings_.has_replay() && !verdict.has_halt()) {
      SetHalt(verdict, v1::OUTCOME_INCONCLUSIVE, v1::Halt::STAGE_SERVICE, kReplayRanToItsEnd);
    }
    if (settings_.contract_only() && !verdict.has_halt()) {
      SetHalt(verdict, v1::OUTCOME_INCONCLUSIVE, v1::Halt::STAGE_SERVICE,
              "the batch asked only for the contract");
    }
    ListEveryCheck(place_.runner.check_ids(), verdict);
    if (!OnCard()) verdict.add_notes("no GPU was used: Triton kernels ran in Triton's interpreter");
    if (settings_.time() && IsAudit(settings_)) {
      const wire::Deadline started = wire::Clock::now();
      if (const std::string why_not = Time(verdict); !why_not.empty())
        verdict.add_notes("not timed: " + why_not);
      verdict.mutable_stages()->set_timing(wire::SecondsSince(started));
    }
    if (HoldsForAnyCandidate(verdict)) share_.notes().Add(task_, {.defect = verdict});
    if (pair_ && pair_->judge) place_.kept.Keep(std::move(pair_->judge), job_);
    return verdict;
  }

 private:
  [[nodiscard]] bool OnCard() const { return !place_.device.card.empty(); }

  // On a crowded card the judge fails rather than blame anyone for a lack of memory or time.
  [[nodiscard]] bool WasCrowded(const v1::Verdict& verdict) const {
    return verdict.halt().outcome() == v1::OUTCOME_ERROR &&
           (turn_.LacksRoom() || (OnCard() && !turn_.HasBeenAlone()));
  }

  // What the judge asked for. If memory ran out unforeseen, one larger guess. Otherwise all.
  int64_t RoomAfter(const v1::Verdict& verdict, bool& guessed) {
    if (turn_.LacksRoom()) {
      // Until the loose test, the need is the task's alone.
      if (!verdict.has_loose_test()) share_.notes().Add(task_, {.need = turn_.wanted()});
      return turn_.wanted();
    }
    if (!HaltMentions(verdict, "memory") || std::exchange(guessed, true)) return DeviceShare::kAll;
    return std::max(2 * std::min(turn_.wanted(), share_.bytes()), share_.bytes() / 4);
  }

  void Restart(int64_t bytes) {
    // It would hold memory that nobody counts while the job waits.
    if (pair_) pair_->judge.reset();
    turn_.Restart(bytes, stop_);
    if (turn_.HasAll()) place_.supply.DropSpares();
  }

  v1::Verdict Audit(std::unique_ptr<JudgeSandbox> kept = {}) {
    SandboxSupply::Issued issued;
    try {
      issued = place_.supply.Take(LikelyMode(job_.pair().candidate()), std::move(kept), stop_);
    } catch (const std::runtime_error& error) {
      return ServiceFault(error.what());
    }
    pair_ = std::move(issued.pair);
    used_spare_ = issued.was_spare;
    const bool stop_early = settings_.fail_fast() && IsAudit(settings_);
    v1::Verdict verdict =
        Supervise({place_.runner, place_.device, turn_, stop_, *pair_, std::move(issued.ticket),
                   stop_early ? std::optional(settings_.policy()) : std::nullopt},
                  job_, pair_->mode);
    if (FaultsTheJudge(verdict)) pair_->judge.reset();
    return verdict;
  }

  // Returns why there is no number, or nothing.
  std::string Time(v1::Verdict& verdict) {
    if (DecideUnder(settings_.policy(), verdict).outcome != v1::OUTCOME_PASS)
      return "the kernel did not pass";
    if (!OnCard()) return "that needs a GPU";
    const v1::Verdict measured = Measure();
    for (const v1::Check& check : measured.checks()) AddFindings(check, verdict);
    if (measured.has_least_speedup()) verdict.set_least_speedup(measured.least_speedup());
    verdict.set_timing_error(measured.halt().outcome() == v1::OUTCOME_ERROR);
    if (measured.has_halt() || !measured.has_timing()) return measured.halt().message();
    *verdict.mutable_timing() = measured.timing();
    return "";
  }

  // Beside any other jobs, which are paused for each round.
  v1::Verdict Measure() {
    const auto measure = [&](int64_t round_bytes) {
      return Supervise({.runner = place_.runner,
                        .device = place_.device,
                        .turn = turn_,
                        .stop = stop_,
                        .pair = *pair_,
                        .round_bytes = round_bytes,
                        .task = task_},
                       job_, wire::CandidateMode::kTimed);
    };
    if (const int64_t need = turn_.wanted(); need < share_.bytes() / 2 && !turn_.HasBeenAlone()) {
      // With less than `need`, a reference's temporaries would push its outputs out of the pool.
      int64_t round_bytes = std::max(
          need, std::clamp(kAllRoundsInReserves * need, kLeastRoundBytes, kMostRoundBytes));
      if (!turn_.Borrow(need + round_bytes)) {
        // Waiting would cost the judge, and what it has found out about the task.
        round_bytes = std::max({need, kLeastRoundBytes, round_bytes / 2});
        if (!turn_.Borrow(need + round_bytes)) Restart(need + round_bytes);
      }
      v1::Verdict measured = measure(round_bytes);
      if (measured.has_halt()) pair_->judge.reset();
      if (!MayNeedTheCard(measured, round_bytes < kRoundInReserves * need)) return measured;
      spdlog::info("{:?} will be timed again alone, since {}", job_.pair().id(),
                   measured.halt().message());
    }
    Restart(DeviceShare::kAll);
    return measure(0);
  }

  const Workplace& place_;
  const v1::Job& job_;
  const v1::Settings& settings_;
  const std::stop_token& stop_;
  DeviceShare& share_;
  const size_t task_;
  DeviceShare::Turn turn_;
  std::unique_ptr<SandboxPair> pair_;
  bool used_spare_ = false;
};

}  // namespace

v1::Verdict Attempt(const Workplace& place, const v1::Job& job, const std::stop_token& stop) {
  const wire::Deadline started = wire::Clock::now();
  v1::Verdict verdict = Attempter(place, job, stop).Run();
  QuoteSuspectLines(job.pair().candidate(), verdict);
  verdict.set_device(place.device.name);
  *verdict.mutable_environment() = place.runner.environment();
  verdict.set_seconds(wire::SecondsSince(started));
  v1::Stages& stages = *verdict.mutable_stages();
  stages.set_start(std::max(0.0, verdict.seconds() - stages.compile() - stages.reference() -
                                     stages.candidate() - stages.probes() - stages.timing()));
  return verdict;
}

}  // namespace assay::worker
