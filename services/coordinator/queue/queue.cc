#include "coordinator/queue/queue.h"

#include <spdlog/spdlog.h>

#include <deque>

#include "base/bounds.h"
#include "base/halts.h"
#include "coordinator/queue/reuse.h"
#include "verdict/policy.h"

namespace assay::coordinator {
namespace {

// Choosing a job looks at each of them.
constexpr size_t kMaxUnfinishedBatches = 10'000;
constexpr int kBatchesListed = 1000;
// Short writes let leases and reports in between.
constexpr int kJobsCancelledAWrite = 500;
constexpr size_t kVerdictsReusedAWrite = 50;
constexpr size_t kBytesReusedAWrite = size_t{1} << 20;

// Sets every field that is the coordinator's, whatever it held.
void Decide(const store::OpenJob& job, const store::JobFacts& facts, const v1::Settings& settings,
            v1::Verdict& verdict) {
  verdict.set_id(job.kernel_id);
  verdict.set_attempts(job.attempts);
  if (verdict.reused_from().empty()) verdict.set_seed(settings.seed());
  verdict.set_task(facts.details.task());
  verdict.set_reference_sha256(facts.reference_sha256);
  verdict.set_candidate_sha256(facts.candidate_sha256);
  *verdict.mutable_labels() = settings.labels();
  verdict.set_precision(settings.precision());
  if (facts.leased_at)
    verdict.mutable_stages()->set_queue(std::max(*facts.leased_at - facts.submitted_at, 0.0));
  ApplyPolicy(settings.policy(), verdict);
}

store::Record Decided(const Brief& brief, v1::Verdict& verdict) {
  Decide(brief.job, brief.facts, brief.settings, verdict);
  return {brief.job, brief.facts, verdict, ReuseKeyOf(verdict, brief.facts, brief.settings)};
}

}  // namespace

template <typename Work>
auto Queue::Look(const Work& work) {
  return database_.Read([&] {
    ReloadIfStale();
    return work();
  });
}

void Queue::Change(const std::function<void()>& work) {
  database_.Write([&] {
    ReloadIfStale();
    stale_ = true;
    work();
    stale_ = false;
  });
}

Queue::Queue(store::Database& database, const Fleet& fleet, WallClock clock,
             QueueListener& listener, Options options)
    : database_(database),
      fleet_(fleet),
      clock_(std::move(clock)),
      listener_(listener),
      options_(options) {
  database_.Read([&] {
    if (!options_.resume_earlier_jobs) first_batch_ = NextBatchRow(database_);
    ReloadIfStale();
  });
}

void Queue::ReloadIfStale() {
  if (!stale_ && failed_commits_ == database_.failed_commits()) return;
  stale_ = true;
  schedule_ = {};
  const auto earlier = leases_.With([](Leases::ByLease& held) { return std::exchange(held, {}); });
  for (const int64_t batch : UnfinishedBatches(database_, first_batch_)) Load(batch, earlier);
  failed_commits_ = database_.failed_commits();
  stale_ = false;
}

void Queue::Load(int64_t batch, const Leases::ByLease& earlier) {
  std::optional<store::OpenBatch> stored = ReadUnfinishedBatch(database_, batch);
  if (!stored) return;
  Schedule::Batch found{std::move(*stored)};
  for (const store::OpenJob& job : LeasedJobs(database_, batch)) {
    const auto known = earlier.find(job.lease);
    leases_.Hold({job, FactsOf(database_, job), found.settings},
                 known != earlier.end() ? known->second.expiry : clock_() + options_.lease_seconds);
    ++found.running;
  }
  schedule_.Add(batch, std::move(found));
}

void Queue::RequireRoom(const Claimant& claimant, int64_t jobs) {
  if (jobs > options_.max_queued) {
    throw InputError(fmt::format("this coordinator queues at most {} pairs; split the batch",
                                 options_.max_queued));
  }
  if (jobs > claimant.allowance.max_queued) {
    throw InputError(fmt::format("the token of {} may queue at most {} pairs; split the batch",
                                 claimant.user, claimant.allowance.max_queued));
  }
  Look([&] { ThrowIfFull(claimant, jobs); });
}

void Queue::ThrowIfFull(const Claimant& claimant, int64_t jobs) const {
  const auto& [user, allowance] = claimant;
  if (const Schedule::User share = schedule_.ShareOf(user);
      share.queued + jobs > allowance.max_queued || share.batches >= allowance.max_batches) {
    throw store::NoRoom(fmt::format(
        "the queue is full for {}: {} of its pairs wait in {} batches, and its token's limits are "
        "{} "
        "and {}; submit again later",
        user, share.queued, share.batches, allowance.max_queued, allowance.max_batches));
  }
  if (schedule_.queued() + jobs <= options_.max_queued &&
      schedule_.batches().size() < kMaxUnfinishedBatches)
    return;
  throw store::NoRoom(fmt::format(
      "the queue is full: {} pairs wait in {} batches, and the limits are {} and {}; submit again "
      "later",
      schedule_.queued(), schedule_.batches().size(), options_.max_queued, kMaxUnfinishedBatches));
}

void Queue::Admit(const Claimant& claimant, int64_t batch, int64_t jobs,
                  const std::function<bool()>& complete) {
  Change([&] {
    if (!complete()) return;
    ThrowIfFull(claimant, jobs);
    Load(batch, {});
  });
  listener_.OnQueued();
}

// A job on its last attempt that has lost its worker on each of the others may be what kills them.
bool Queue::IsSuspect(const Needs& needs) const {
  return needs.lapses + 1 >= options_.max_attempts;
}

bool Queue::HoldsSuspect(const std::string& worker) {
  return leases_.With([&](const Leases::ByLease& held) {
    return std::ranges::any_of(held, [&](const auto& entry) {
      const store::OpenJob& job = entry.second.brief->job;
      return IsSuspect(job.needs) && job.worker == worker;
    });
  });
}

std::optional<v1::Job> Queue::Lease(const std::string& worker, const v1::Device& device,
                                    const v1::Environment& environment, const std::string& follows,
                                    PackageReading* packages) {
  std::optional<v1::Job> leased;
  Reuses reuses;
  Change([&] { leased = Take(worker, device, environment, follows, packages, reuses); });
  Announce(reuses);
  return leased;
}

std::optional<v1::Job> Queue::Take(const std::string& worker, const v1::Device& device,
                                   const v1::Environment& environment, const std::string& follows,
                                   PackageReading* packages, Reuses& reuses) {
  // Suspects are kept apart, so that the guilty one does not take the others' last attempt.
  const auto acceptable = [&](const v1::Requirements& requirements, const Needs& needs) {
    return Meets(device, requirements) &&
           (Meets(device, needs) || !fleet_.Has(requirements, needs)) &&
           !(IsSuspect(needs) && HoldsSuspect(worker));
  };
  Settlements& reused = reuses.settlements;
  for (size_t bytes = 0; reused.size() < kVerdictsReusedAWrite && bytes < kBytesReusedAWrite;) {
    const std::optional<Schedule::Choice> choice = schedule_.Choose(acceptable);
    if (!choice) return std::nullopt;
    store::OpenJob job = NextJob(database_, choice->batch, choice->needs, follows);
    store::JobFacts facts = FactsOf(database_, job);
    // No reading could be newer than a batch from before the clock was set back.
    if (packages != nullptr && facts.submitted_at <= clock_() &&
        NeedsNewerPackages(database_, facts, schedule_.batches().at(job.batch).settings,
                           packages->at)) {
      packages->too_old = true;
      return std::nullopt;
    }
    schedule_.Start(*choice);
    facts.leased_at = clock_();
    Settlement settlement{schedule_.batches().at(job.batch).name};
    std::optional<v1::Verdict> answered = Reuse(job, facts, device, environment);
    if (!answered) return HandOut(std::move(job), std::move(facts), worker);
    bytes += reused.emplace_back(std::move(settlement), std::move(*answered)).second.ByteSizeLong();
  }
  reuses.cut_short = true;
  return std::nullopt;
}

v1::Job Queue::HandOut(store::OpenJob job, store::JobFacts facts, const std::string& worker) {
  const Schedule::Batch& batch = schedule_.batches().at(job.batch);
  v1::Job leased;
  leased.set_batch_id(batch.name);
  *leased.mutable_settings() = batch.settings;
  *leased.mutable_pair() = LeaseJob(database_, job, worker, *facts.leased_at);
  leased.set_lease(job.lease);
  leased.set_more_of_task(HasMoreOfTask(database_, job));
  leases_.Hold({std::move(job), std::move(facts), batch.settings},
               clock_() + options_.lease_seconds);
  return leased;
}

std::optional<v1::Verdict> Queue::Reuse(const store::OpenJob& job, const store::JobFacts& facts,
                                        const v1::Device& device,
                                        const v1::Environment& environment) {
  const Schedule::Batch& batch = schedule_.batches().at(job.batch);
  std::optional<v1::Verdict> verdict =
      FindReusable(database_, facts, batch.settings, device.name(), environment);
  if (!verdict) return std::nullopt;
  Decide(job, facts, batch.settings, *verdict);
  StoreVerdicts(database_, {{job, facts, *verdict}}, clock_());
  schedule_.Stop(job.batch, std::nullopt);
  return verdict;
}

bool Queue::Renew(const std::string& lease) {
  return Look([&] {
    return leases_.With([&](Leases::ByLease& held) {
      const auto found = held.find(lease);
      if (found != held.end()) found->second.expiry = clock_() + options_.lease_seconds;
      return found != held.end();
    });
  });
}

void Queue::RenewAll() {
  Look([&] {
    leases_.With([&](Leases::ByLease& held) {
      for (auto& entry : held) entry.second.expiry = clock_() + options_.lease_seconds;
    });
  });
}

bool Queue::Report(const std::string& lease, v1::Verdict evidence, const v1::Device& device,
                   Ask* next) {
  Reporting report{lease, evidence, device, next};
  Prepare(report);
  Write({&report});
  return Conclude(report);
}

void Queue::Prepare(Reporting& report) {
  report.evidence.clear_cancelled();
  report.evidence.clear_reused_from();
  if (const auto brief = leases_.Find(report.lease))
    report.record = Decided(*brief, report.evidence);
}

void Queue::Write(const std::vector<Reporting*>& reports) try {
  std::vector<store::Record> records;
  Change([&] {
    for (Reporting* report : reports) {
      const auto brief = leases_.End(report->lease);
      if (!brief) continue;
      // The leases were being read anew when it looked.
      if (!report->record) report->record = Decided(*brief, report->evidence);
      report->settlement = Settle(std::move(*report->record), report->device, records);
    }
    StoreVerdicts(database_, records, clock_());
    for (Reporting* report : reports) {
      report->accepted = report->settlement || WasReported(database_, report->lease);
      if (!report->accepted || report->next == nullptr) continue;
      const v1::LeaseRequest& asked = report->next->request;
      report->next->job = Take(asked.worker(), asked.abilities(), asked.environment(),
                               asked.follows(), &report->next->packages, report->reuses);
    }
  });
} catch (const std::exception&) {
  for (Reporting* report : reports) report->failure = std::current_exception();
}

bool Queue::Conclude(const Reporting& report) {
  if (report.failure) std::rethrow_exception(report.failure);
  if (report.settlement) Announce(*report.settlement, report.evidence);
  Announce(report.reuses);
  return report.accepted;
}

void Queue::Release(const std::vector<std::string>& leases) {
  Change([&] {
    for (const std::string& lease : leases) {
      const auto brief = leases_.End(lease);
      if (!brief) continue;
      store::OpenJob job = brief->job;
      --job.attempts;
      QueueAgain(database_, job);
      schedule_.Stop(job.batch, job.needs);
    }
  });
  listener_.OnQueued();
}

void Queue::ExpireLeases() {
  Settlements settlements;
  Change([&] {
    std::vector<Brief> lapsed;
    leases_.With([&, now = clock_()](Leases::ByLease& held) {
      std::erase_if(held, [&](const auto& entry) {
        if (entry.second.expiry <= now) lapsed.push_back(*entry.second.brief);
        return entry.second.expiry <= now;
      });
    });
    settlements.reserve(lapsed.size());  // The records point into it.
    std::vector<store::Record> records;
    for (Brief& brief : lapsed) {
      store::OpenJob& job = brief.job;
      job.lease.clear();
      const bool every_time = ++job.needs.lapses >= options_.max_attempts;
      const std::string message =
          every_time ? fmt::format(
                           "set aside, since each of the {} workers that took it stopped answering",
                           job.needs.lapses)
                     : "the worker stopped answering";
      auto& [settlement, verdict] = settlements.emplace_back(Settlement(), ServiceFault(message));
      settlement = Settle(Decided(brief, verdict), {}, records);
    }
    StoreVerdicts(database_, records, clock_());
  });
  for (const auto& [settlement, verdict] : settlements) {
    Announce(settlement, verdict);
    listener_.OnLeaseLapsed();
  }
}

Queue::Settlement Queue::Settle(store::Record record, const v1::Device& device,
                                std::vector<store::Record>& to_store) {
  store::OpenJob& job = record.job;
  const v1::Verdict& verdict = *record.verdict;
  const Schedule::Batch& batch = schedule_.batches().at(job.batch);
  bool retry = verdict.outcome() == v1::OUTCOME_ERROR;
  if (!device.name().empty() && IsAudit(batch.settings)) {
    const std::optional<Needs> greater = Outgrown(device, verdict, job.needs);
    if (greater && fleet_.Has(batch.settings.requirements(), *greater)) {
      job.needs = *greater;
      --job.attempts;  // Needs only grow, so this ends.
      retry = true;
    }
  }
  retry &= job.attempts < options_.max_attempts;
  Settlement settlement{batch.name, retry};
  schedule_.Stop(job.batch, retry ? std::optional(job.needs) : std::nullopt);
  if (retry) {
    QueueAgain(database_, job);
  } else {
    to_store.push_back(std::move(record));
  }
  return settlement;
}

void Queue::Announce(const Settlement& settlement, const v1::Verdict& verdict) {
  if (verdict.outcome() == v1::OUTCOME_ERROR) {
    spdlog::warn("attempt {} at {:?} ended in {:?}", verdict.attempts(), verdict.id(),
                 verdict.reason());
  }
  if (!settlement.retry) return listener_.OnVerdict(settlement.batch_id, verdict);
  listener_.OnRetry();
  listener_.OnQueued();
}

void Queue::Announce(const Reuses& reuses) {
  for (const auto& [settlement, verdict] : reuses.settlements) Announce(settlement, verdict);
  if (reuses.cut_short) listener_.OnQueued();
}

int64_t Queue::Cancel(int64_t batch) {
  for (int64_t cancelled = 0;;) {
    std::string batch_id;
    std::deque<v1::Verdict> verdicts;
    Change([&] {
      const std::optional<store::OpenBatch> marked = MarkCancelled(database_, batch, clock_());
      if (!marked) return;
      batch_id = marked->name;
      schedule_.Remove(batch);
      std::vector<store::OpenJob> jobs = LeasedJobs(database_, batch);
      for (store::OpenJob& job : QueuedJobs(database_, batch, kJobsCancelledAWrite))
        jobs.push_back(std::move(job));
      std::vector<store::Record> records;
      for (store::OpenJob& job : jobs) {
        leases_.End(std::exchange(job.lease, ""));
        v1::Verdict& verdict = verdicts.emplace_back(ServiceFault("the batch was cancelled"));
        verdict.set_cancelled(true);
        records.push_back(Decided({job, FactsOf(database_, job), marked->settings}, verdict));
      }
      StoreVerdicts(database_, records, clock_());
    });
    if (verdicts.empty()) return cancelled;
    cancelled += std::ssize(verdicts);
    for (const v1::Verdict& verdict : verdicts) listener_.OnVerdict(batch_id, verdict);
  }
}

void Queue::FinishCancelling() {
  for (const int64_t batch : database_.Read([&] { return HalfCancelledBatches(database_); }))
    Cancel(batch);
}

Queue::Depth Queue::Measure() {
  Depth depth;
  // Batches share few requirements, so the fleet is asked once for each, and outside the lock.
  std::map<std::string, int64_t> queued_by_requirements;
  Look([&] {
    depth.queued = schedule_.queued();
    depth.leased = leases_.With(std::ranges::ssize);
    depth.batches = std::ssize(schedule_.batches());
    const double now = clock_();
    for (const auto& [id, batch] : schedule_.batches()) {
      if (batch.queued.empty()) continue;
      depth.oldest_seconds = std::max(depth.oldest_seconds, now - batch.submitted_at);
      queued_by_requirements[batch.settings.requirements().SerializeAsString()] += QueuedIn(batch);
    }
  });
  for (const auto& [bytes, queued] : queued_by_requirements) {
    v1::Requirements requirements;
    requirements.ParseFromString(bytes);
    if (!fleet_.Has(requirements, {})) depth.stranded += queued;
  }
  return depth;
}

std::string Queue::WarningFor(const v1::Settings& settings) const {
  if (fleet_.Has(settings.requirements(), {})) return "";
  return fleet_.Has({}, {}) ? "no worker has a device that meets its requirements"
                            : "no worker is in service";
}

v1::GetStatusResponse Queue::Status() {
  v1::GetStatusResponse status;
  std::map<std::string, int64_t> running;
  Look([&] {
    status.set_queued(schedule_.queued());
    leases_.With([&](const Leases::ByLease& held) {
      status.set_running(std::ssize(held));
      for (const auto& entry : held) ++running[entry.second.brief->job.worker];
    });
    for (const auto& [id, batch] : schedule_.batches()) {
      if (status.batches_size() == kBatchesListed) break;
      v1::BatchStatus& listed = *status.add_batches();
      listed.set_batch_id(batch.name);
      listed.set_user(batch.user);
      listed.set_priority(batch.settings.priority());
      listed.set_total(batch.total);
      listed.set_queued(QueuedIn(batch));
      listed.set_running(batch.running);
      listed.set_warning(WarningFor(batch.settings));
    }
  });
  for (v1::WorkerStatus& worker : fleet_.List()) {
    worker.set_running(running[worker.name()]);
    *status.add_workers() = std::move(worker);
  }
  return status;
}

}  // namespace assay::coordinator
