#include "coordinator/metrics.h"

#include <prometheus/text_serializer.h>

#include <cmath>

#include "common/check_titles.h"
#include "common/gdn_check.h"
#include "common/policy.h"

namespace assay::coordinator {
namespace {

prometheus::Family<prometheus::Counter>& Counters(prometheus::Registry& registry, const char* name,
                                                  const char* help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

}  // namespace

Metrics::Metrics()
    : registry_(std::make_shared<prometheus::Registry>()),
      verdicts_(Counters(*registry_, "assay_verdicts_total", "Verdicts stored, by outcome.")),
      checks_(Counters(*registry_, "assay_check_results_total",
                       "Results of checks, by check and status.")),
      jobs_(prometheus::BuildGauge()
                .Name("assay_jobs")
                .Help("Jobs without a verdict, by state.")
                .Register(*registry_)),
      devices_(prometheus::BuildGauge()
                   .Name("assay_devices")
                   .Help("Workers' devices, by state.")
                   .Register(*registry_)),
      gdn_devices_(prometheus::BuildGauge()
                       .Name("assay_gdn_devices")
                       .Help("Devices by the outcome of their last check of a GDN member.")
                       .Register(*registry_)),
      gdn_errors_(prometheus::BuildGauge()
                      .Name("assay_gdn_oracle_error")
                      .Help("The largest relative RMS error in those checks, or NaN without one.")
                      .Register(*registry_)),
      cancellations_(Counters(*registry_, "assay_cancelled_total", "Kernels cancelled.").Add({})),
      reuses_(Counters(*registry_, "assay_reused_total", "Kernels answered by a stored verdict.")
                  .Add({})),
      retries_(Counters(*registry_, "assay_retries_total",
                        "Jobs queued again after a fault of the service.")
                   .Add({})),
      lapsed_leases_(Counters(*registry_, "assay_lapsed_leases_total",
                              "Leases whose worker stopped answering.")
                         .Add({})),
      audit_seconds_(prometheus::BuildHistogram()
                         .Name("assay_audit_duration_seconds")
                         .Help("A worker's wall time for one kernel.")
                         .Register(*registry_)
                         .Add({}, prometheus::Histogram::BucketBoundaries{1, 2, 5, 10, 20, 60, 120,
                                                                          300, 900})) {
  // A series that starts at its first event has no rate for that event.
  for (int outcome = v1::OUTCOME_PASS; outcome <= v1::Outcome_MAX; ++outcome) {
    verdicts_.Add({{"outcome", ShortName(static_cast<v1::Outcome>(outcome))}});
  }
}

void Metrics::CountVerdict(const v1::Verdict& verdict) {
  if (verdict.cancelled()) return cancellations_.Increment();
  verdicts_.Add({{"outcome", ShortName(verdict.outcome())}}).Increment();
  if (!verdict.reused_from().empty()) reuses_.Increment();
  if (verdict.seconds() > 0) audit_seconds_.Observe(verdict.seconds());
  for (const v1::Check& check : verdict.checks()) {
    const std::string id = TitleOf(check.id()).empty() ? "other" : check.id();
    checks_.Add({{"check", id}, {"status", ShortName(check.status())}}).Increment();
  }
}

void Metrics::SetDepth(const Queue::Depth& depth) {
  jobs_.Add({{"state", "queued"}}).Set(static_cast<double>(depth.queued));
  jobs_.Add({{"state", "leased"}}).Set(static_cast<double>(depth.leased));
}

void Metrics::SetFleet(const std::vector<v1::WorkerStatus>& workers) {
  std::map<std::string, int> counts{
      {"active", 0}, {"draining", 0}, {"silent", 0}, {"out_of_service", 0}};
  for (const v1::WorkerStatus& worker : workers) {
    for (const v1::Device& device : worker.devices())
      ++counts[device.trouble().empty() ? ShortName(worker.state()) : "out_of_service"];
  }
  for (const auto& [state, count] : counts) devices_.Add({{"state", state}}).Set(count);
  SetGdnResults(workers);
}

void Metrics::SetGdnResults(const std::vector<v1::WorkerStatus>& workers) {
  std::map<prometheus::Labels, std::vector<const v1::GdnResult*>> groups;
  for (const v1::WorkerStatus& worker : workers) {
    for (const v1::Device& device : worker.devices()) {
      for (const v1::GdnResult& result : device.gdn_results())
        groups[{{"back_end", result.back_end()}, {"member", result.member()}}].push_back(&result);
    }
  }
  for (const std::string_view back_end : kGdnBackEnds) {
    for (const std::string_view member : kGdnMembers) {
      const prometheus::Labels labels{{"back_end", std::string(back_end)},
                                      {"member", std::string(member)}};
      if (groups.contains(labels)) gdn_series_.insert(labels);
    }
  }
  for (const prometheus::Labels& labels : gdn_series_) {
    const auto with = [&](const char* name, const std::string& value) {
      prometheus::Labels more = labels;
      more[name] = value;
      return more;
    };
    std::map<int, int> counts;
    double fp16 = std::nan("");
    double bf16 = std::nan("");
    for (const v1::GdnResult* result : groups[labels]) {
      ++counts[result->outcome()];
      if (result->has_fp16_error()) fp16 = std::fmax(fp16, result->fp16_error());
      if (result->has_bf16_error()) bf16 = std::fmax(bf16, result->bf16_error());
    }
    gdn_errors_.Add(with("dtype", "fp16")).Set(fp16);
    gdn_errors_.Add(with("dtype", "bf16")).Set(bf16);
    for (int outcome = v1::OUTCOME_PASS; outcome <= v1::Outcome_MAX; ++outcome)
      gdn_devices_.Add(with("outcome", ShortName(static_cast<v1::Outcome>(outcome))))
          .Set(counts[outcome]);
  }
}

std::string Metrics::AsText() const {
  return prometheus::TextSerializer().Serialize(registry_->Collect());
}

}  // namespace assay::coordinator
