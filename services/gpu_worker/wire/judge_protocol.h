// What the daemon and a judge say to each other. The daemon sends an Assignment; the judge then
// sends events, each an object whose "event" is one of those below. After kDone it takes another
// Assignment, which must have the same task and seed.
#pragma once

#include <set>
#include <string>

#include "gpu_worker/wire/channel.h"

namespace assay::wire {

inline double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// How a candidate's process is set up.
enum class CandidateMode {
  // With one hardware queue, its CUDA context is made three times as fast. That would hide a race
  // between streams, so a candidate that makes one is started again with kStreams.
  kOneStream,
  kStreams,
  // As a user's program would be: with the real autotuner, and nothing watching its launches.
  kTimed,
  // The same for the reference, in a folder that the candidate has never had.
  kTimedReference,
};
NLOHMANN_JSON_SERIALIZE_ENUM(CandidateMode, {{CandidateMode::kOneStream, "one_stream"},
                                             {CandidateMode::kStreams, "streams"},
                                             {CandidateMode::kTimed, "timed"},
                                             {CandidateMode::kTimedReference, "timed_reference"}})

inline bool IsTimed(CandidateMode mode) {
  return mode == CandidateMode::kTimed || mode == CandidateMode::kTimedReference;
}

struct Assignment {
  // An assay.v1.Pair and its Settings.
  Json pair;
  Json settings;
  // The batch set no time-out, so a call that hangs is given up long before the one in `settings`.
  bool draws_patience = false;
  // Of the candidate's first process. With kTimed the job is to measure speed, not to audit.
  CandidateMode mode = CandidateMode::kOneStream;
  // For kTimed beside other jobs: the memory that a round may fill. 0 if it has the card alone.
  int64_t round_bytes = 0;
  // What earlier judges of this job finished, or died of.
  bool skip_loose_test = false;
  std::set<std::string> skip_checks;
  std::set<std::string> skip_probes;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Assignment, pair, settings, draws_patience, mode, round_bytes,
                                   skip_loose_test, skip_checks, skip_probes)

// How a job stands on its device.
struct Standing {
  // No other job has used the device since this attempt began.
  bool alone = true;
  // The part of the device's memory that is counted as the job's.
  double share = 1;
  // Changes whenever a job has the others paused.
  int64_t pauses = 0;
  // How long all of those have lasted.
  double paused_seconds = 0;
  // Of other jobs. Each may have a kernel on the card, which takes its turns through any pause.
  int long_calls = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Standing, alone, share, pauses, paused_seconds, long_calls)

// "verdict": part of an assay.v1.Verdict, to be merged with what came before. Its stages are this
// judge's totals so far.
inline constexpr const char* kEvidence = "evidence";
// "probe": the probe that the task's code is about to run for, or "" when it has returned.
inline constexpr const char* kTaskRunning = "task_running";
// Both processes have their CUDA contexts.
inline constexpr const char* kReady = "ready";
// "mode". Answered with the descriptor of a new candidate sandbox's channel.
inline constexpr const char* kStartCandidate = "start_candidate";
// "grace_seconds". Answered with that sandbox's Ending.
inline constexpr const char* kEndCandidate = "end_candidate";
// The candidate has not answered yet, since it is compiling.
inline constexpr const char* kCompiling = "compiling";
// Answered with a Standing.
inline constexpr const char* kAskStanding = "ask_standing";
// "bytes" of the device's memory. Answered with "granted". If they are not, the judge fails, and
// the job starts again once they are free.
inline constexpr const char* kReserve = "reserve";
// "to_measure". Answered when every other sandbox on the device has been told to pause.
inline constexpr const char* kPauseOthers = "pause_others";
// "in_vain": the card was still busy. Answered with "held": whether they were paused until now.
inline constexpr const char* kResumeOthers = "resume_others";
// After each check of an audit that puts the likeliest first. Answered with "stop".
inline constexpr const char* kAskIfToStop = "ask_if_to_stop";
// "verdict": a check of such an audit, with its latest findings. Answered with "enough": whether
// the check may end there.
inline constexpr const char* kAskIfEnough = "ask_if_enough";
// With "baseline", which is kept for the task's other jobs on the device. Answered with "baseline":
// the last that was kept, or null.
inline constexpr const char* kShareBaseline = "share_baseline";
// "message": the judge itself has failed.
inline constexpr const char* kFailed = "failed";
inline constexpr const char* kDone = "done";

}  // namespace assay::wire
