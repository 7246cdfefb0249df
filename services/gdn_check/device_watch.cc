#include <spdlog/spdlog.h>

#include <mutex>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/tokens.h"
#include "gdn_check/gdn_check.h"
#include "gpu_worker/daemon/job/host_blame.h"
#include "verdict/policy.h"

namespace assay::gdn_check {
namespace {

constexpr double kBlackwellHours = 24;
constexpr size_t kReasonWidth = 400;

class DeviceWatch final : public worker::SelfCheck {
 public:
  DeviceWatch(const Subject& subject, std::optional<double> hours)
      : subject_(subject),
        back_end_(subject.features.contains(kFeature) ? subject.features.at(kFeature) : ""),
        hours_(hours.value_or(back_end_.starts_with("sm_100") ? kBlackwellHours : 0)),
        settings_(GdnSettings(subject.device == "cpu")) {}

  [[nodiscard]] double SecondsBetweenRounds() const override {
    return back_end_.empty() ? 0 : hours_ * 3600;
  }

  [[nodiscard]] std::vector<v1::Job> NewRound() const override {
    std::vector<v1::Job> jobs;
    for (const std::string_view member : kGdnMembers) {
      v1::Job& job = jobs.emplace_back();
      *job.mutable_pair() = GdnPair(member);
      *job.mutable_settings() = settings_;
      job.mutable_settings()->set_seed(RandomSeed());
    }
    return jobs;
  }

  void Note(const v1::Job& job, v1::Verdict& verdict) override {
    // Anyone who may submit could otherwise vouch for a card, or defame it, with code of their own.
    if (!job.settings().gdn_check() || !IsAudit(job.settings()) || !IsGdnPair(job.pair()))
      return verdict.clear_gdn();
    if (back_end_.empty()) {
      worker::DiscardEvidence(
          verdict, "this build has no GDN kernels for " + subject_.device +
                       "; `make` builds them where there is nvcc, for sm_90 and the sm_100 family");
    }
    if (back_end_ == "cpu_model") verdict.add_notes("Blackwell's back end ran on a model");
    // Under the check's own policy, for the same reason.
    const Decision decision = DecideUnder(settings_.policy(), verdict);
    v1::GdnResult& result = *verdict.mutable_gdn();
    result.set_member(job.pair().id());
    result.set_back_end(back_end_);
    result.set_outcome(decision.outcome);
    result.set_reason(Clipped(decision.reason, kReasonWidth));
    result.set_finished_at(SystemTime());
    if (job.lease().empty()) {
      spdlog::log(result.outcome() == v1::OUTCOME_PASS ? spdlog::level::info : spdlog::level::err,
                  "the GDN check of {} on {} with seed {}: {} {}", result.member(), back_end_,
                  job.settings().seed(), ShortName(result.outcome()), Printable(result.reason()));
    }
    const std::lock_guard lock(mutex_);
    latest_[result.member()] = result;
    SetGauges(subject_.registry, "assay_worker_gdn", InOrder(), subject_.labels);
  }

  void AddTo(v1::Device& device) const override {
    device.set_gdn_back_end(back_end_);
    const std::lock_guard lock(mutex_);
    for (const v1::GdnResult& result : InOrder()) *device.add_gdn_results() = result;
  }

 private:
  [[nodiscard]] std::vector<v1::GdnResult> InOrder() const {
    std::vector<v1::GdnResult> results;
    for (const std::string_view member : kGdnMembers) {
      if (const auto found = latest_.find(std::string(member)); found != latest_.end())
        results.push_back(found->second);
    }
    return results;
  }

  const Subject subject_;
  const std::string back_end_;
  const double hours_;
  const v1::Settings settings_;
  mutable std::mutex mutex_;
  std::map<std::string, v1::GdnResult> latest_;
};

}  // namespace

std::unique_ptr<worker::SelfCheck> WatchDevice(const worker::SelfCheck::Subject& subject,
                                               std::optional<double> hours) {
  return std::make_unique<DeviceWatch>(subject, hours);
}

}  // namespace assay::gdn_check
