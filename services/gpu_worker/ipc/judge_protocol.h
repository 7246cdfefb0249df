// What the daemon and a judge say to each other. The daemon sends one Assignment; the judge then
// sends events, each an object whose "event" is one of those below.
#pragma once

#include <set>
#include <string>

#include "gpu_worker/ipc/channel.h"

namespace assay::ipc {

struct Assignment {
  std::string reference;
  std::string candidate;
  uint64_t seed = 0;
  double timeout_seconds = 0;
  // Whether there is both a GPU and nvcc, so that any candidate can run.
  bool has_cuda_compiler = false;
  // See assay.v1.Replay.
  bool replay = false;
  std::string replay_check;
  std::string replay_probe;
  // What earlier judges of this job finished, or died of.
  bool skip_loose_test = false;
  std::set<std::string> skip_checks;
  std::set<std::string> skip_probes;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Assignment, reference, candidate, seed, timeout_seconds,
                                   has_cuda_compiler, replay, replay_check, replay_probe,
                                   skip_loose_test, skip_checks, skip_probes)

// "verdict": part of an assay.v1.Verdict, to be merged with what came before.
inline constexpr const char* kEvidence = "evidence";
// "probe": the probe that the task's code is about to run for, or "" when it has returned.
inline constexpr const char* kTaskRunning = "task_running";
// Answered with the descriptor of a new candidate sandbox's channel.
inline constexpr const char* kStartCandidate = "start_candidate";
// "grace_seconds". Answered with that sandbox's Ending.
inline constexpr const char* kEndCandidate = "end_candidate";
// Answered with "alone": whether no other job has used the card since this attempt began.
inline constexpr const char* kAskIfAlone = "ask_if_alone";
// "message": the judge itself has failed.
inline constexpr const char* kFailed = "failed";
inline constexpr const char* kDone = "done";

}  // namespace assay::ipc
