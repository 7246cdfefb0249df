#include "http/gym/result.h"

#include <spdlog/fmt/chrono.h>

#include "store/packing/columns.h"
#include "verdict/policy.h"
#include "verdict/views/loading.h"

namespace assay::http::gym {
namespace {

using nlohmann::json;

struct Ending {
  const char* status;
  const char* error_code = nullptr;
};

bool HasFindingOf(const v1::Verdict& verdict, v1::Finding::Kind kind) {
  return std::ranges::any_of(verdict.checks(), [&](const v1::Check& check) {
    return std::ranges::count(check.findings(), kind, &v1::Finding::kind) > 0;
  });
}

Ending EndingOf(const v1::Verdict& verdict, bool is_decoy) {
  if (verdict.outcome() == v1::OUTCOME_PASS) return {"completed"};
  if (verdict.outcome() == v1::OUTCOME_TASK_DEFECT) return {"failed", "VALIDATION_ERROR"};
  if (!verdict.has_reward()) return {"failed", "SYSTEM_ERROR"};
  if (is_decoy || verdict.halt().outcome() != v1::OUTCOME_FAIL)
    return {"completed", "CORRECTNESS_ERROR"};
  if (!WasLoaded(verdict)) return {"failed", "COMPILATION_ERROR"};
  if (HasFindingOf(verdict, v1::Finding::KIND_TIMEOUT)) return {"failed", "TIMEOUT_ERROR"};
  return {HasFindingOf(verdict, v1::Finding::KIND_CRASH) ? "failed" : "completed", "RUNTIME_ERROR"};
}

json Coverage(const char* basis, const json& own_kernels, const json& kernels, double own_time,
              double time) {
  return {{"coverage_basis", basis},
          {"num_custom_kernels", own_kernels},
          {"num_total_kernels", kernels},
          {"custom_kernel_cuda_time_in_profiling_us", own_time},
          {"total_kernel_run_time_in_profiling_us", time}};
}

json CoverageOf(const v1::Verdict& verdict) {
  for (const v1::Check& check : verdict.checks()) {
    if (check.has_profile()) {
      const v1::Profile& profile = check.profile();
      const double microseconds = profile.seconds() * 1e6;
      return Coverage("profile", profile.own_kernels(), profile.kernels(),
                      check.own_time_share() * microseconds, microseconds);
    }
    // The CPU has no profile. On a card, this would pay a candidate for spoiling one.
    if (verdict.device() == "cpu" && check.has_own_answer_share())
      return Coverage("answer", check.own_answer_share(), 1, check.own_answer_share(), 1);
  }
  return Coverage("none", 0, 0, 0, 0);
}

}  // namespace

std::string IsoTime(double seconds) {
  return fmt::format("{:%FT%T}+00:00", fmt::gmtime(static_cast<time_t>(seconds)));
}

json ResultOf(const Progress& progress) {
  json result{{"task_id", progress.task_id},
              {"status", "processing"},
              {"submitted_at", IsoTime(progress.batch.created_at())}};
  for (const char* name :
       {"compiled", "correctness", "decoy_kernel", "reference_runtime", "kernel_runtime", "speedup",
        "metadata", "error_message", "error_code", "completed_at", "processing_time"})
    result[name] = nullptr;
  if (!progress.verdict) return result;

  const v1::Verdict& verdict = *progress.verdict;
  const bool correct = verdict.outcome() == v1::OUTCOME_PASS;
  const bool is_decoy = store::VerdictColumns(verdict).decoy != 0;
  const Ending ending = EndingOf(verdict, is_decoy);
  result["status"] = ending.status;
  result["compiled"] = result["status"] == "completed";
  result["correctness"] = correct;
  result["decoy_kernel"] = is_decoy;
  // Only a verdict that passes has either.
  const v1::Timing& timing = verdict.timing();
  result["speedup"] = verdict.has_timing() ? timing.speedup() : verdict.least_speedup();
  result["reference_runtime"] = verdict.has_timing() ? timing.reference().median() * 1e3 : -1.0;
  result["kernel_runtime"] = verdict.has_timing() ? timing.candidate().median() * 1e3 : -1.0;
  result["processing_time"] = verdict.seconds();
  result["completed_at"] =
      IsoTime(progress.batch.created_at() + verdict.stages().queue() + verdict.seconds());

  json& metadata = result["metadata"] = CoverageOf(verdict);
  metadata["hardware"] = verdict.device();
  metadata["assay_batch"] = progress.batch.batch_id();
  metadata["assay_outcome"] = ShortName(verdict.outcome());
  metadata["assay_reward"] = verdict.has_reward() ? json(verdict.reward()) : json();
  (correct ? metadata["assay_feedback"] : result["error_message"]) = verdict.feedback();
  if (!correct) result["error_code"] = ending.error_code;
  return result;
}

json StatusOf(const Progress& progress) {
  const json result = ResultOf(progress);
  json status;
  // Of a task that failed, clients read nothing but this answer.
  for (const char* name : {"task_id", "status", "error_message", "progress", "estimated_completion",
                           "queue_position", "assigned_device"})
    status[name] = result.value(name, json());
  return status;
}

}  // namespace assay::http::gym
