#include "gpu_worker/daemon/gdn_watch.h"

#include "base/text.h"
#include "base/tokens.h"
#include "verdict/gdn_check.h"
#include "verdict/policy.h"

namespace assay::worker {

double SecondsBetweenGdnChecks(const Options& options, const std::string& back_end) {
  constexpr double kBlackwellHours = 24;
  if (options.is_private || back_end.empty()) return 0;
  return options.gdn_check_hours.value_or(back_end.starts_with("sm_100") ? kBlackwellHours : 0) *
         3600;
}

v1::Job OwnGdnJob(std::string_view member, bool on_cpu) {
  v1::Job job;
  *job.mutable_pair() = GdnPair(member);
  *job.mutable_settings() = GdnSettings(on_cpu);
  job.mutable_settings()->set_seed(RandomSeed());
  return job;
}

void GdnWatch::Note(const v1::Job& job, v1::Verdict& verdict, double now) {
  constexpr size_t kReasonWidth = 400;
  // Anyone who may submit could otherwise vouch for a card, or defame it, with code of their own.
  if (!job.settings().gdn_check() || job.settings().has_replay() || !IsGdnPair(job.pair())) {
    return verdict.clear_gdn();
  }
  // Under the check's own policy, for the same reason.
  const Decision decision = DecideUnder(GdnSettings(back_end_ == "cpu_model").policy(), verdict);
  v1::GdnResult& result = *verdict.mutable_gdn();
  result.set_member(job.pair().id());
  result.set_back_end(back_end_);
  result.set_outcome(decision.outcome);
  result.set_reason(Clipped(decision.reason, kReasonWidth));
  result.set_finished_at(now);
  const std::lock_guard lock(mutex_);
  latest_[result.member()] = result;
}

void GdnWatch::AddTo(v1::Device& device) const {
  device.set_gdn_back_end(back_end_);
  const std::lock_guard lock(mutex_);
  for (const std::string_view member : kGdnMembers) {
    if (const auto found = latest_.find(std::string(member)); found != latest_.end())
      *device.add_gdn_results() = found->second;
  }
}

}  // namespace assay::worker
