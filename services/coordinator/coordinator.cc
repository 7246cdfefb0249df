#include "coordinator/coordinator.h"

#include <csignal>
#include <thread>

#include "base/network/transport.h"
#include "base/pause.h"
#include "coordinator/metrics.h"
#include "coordinator/rpc/rpc.h"
#include "store/batches.h"
#include "store/pruning.h"

namespace assay::coordinator {
namespace {

constexpr double kUpkeepSeconds = 1;
constexpr double kHousekeepingSeconds = 30;

void RequireGuarded(const Options& options) {
  const bool tls = !options.tls_certificate.empty();
  if (tls == options.tls_key.empty())
    throw InputError("give both --tls-cert and --tls-key, or neither");
  for (const std::string& address : {options.listen, options.http, options.gym}) {
    if (address.empty() || IsLocal(address) || (tls && !options.tokens.empty())) continue;
    if (options.allow_unauthenticated) {
      spdlog::warn("{} is served without {}", address, options.tokens.empty() ? "tokens" : "TLS");
      continue;
    }
    throw InputError(address +
                     " is not a loopback address, and whoever can reach it could run code on the "
                     "workers and read every verdict; give --tls-cert, --tls-key and --tokens, or "
                     "--allow-unauthenticated if the network is trusted");
  }
}

// Does the work now and then until stopped. A failure is logged once, however often it recurs.
std::jthread Repeating(double seconds, const char* what,
                       std::function<void(const std::stop_token&)> work) {
  return std::jthread([=, work = std::move(work)](const std::stop_token& stop) {
    std::string last_failure;
    do {
      try {
        work(stop);
        last_failure.clear();
      } catch (const std::exception& error) {
        if (std::exchange(last_failure, error.what()) != error.what())
          spdlog::error("cannot {}: {}", what, error.what());
      }
    } while (Pause(stop, seconds));
  });
}

class Coordinator : public QueueListener {
 public:
  Coordinator(const Options& options, const Extensions& extensions)
      : credentials_(CredentialsFor(options)),
        access_(options.tokens),
        database_file_(options.database),
        database_(options.database),
        fleet_(SystemTime, options.lease_seconds),
        queue_(database_, fleet_, SystemTime, *this,
               {.lease_seconds = options.lease_seconds,
                .max_queued = options.max_queued,
                .resume_earlier_jobs = options.resume_earlier_jobs}) {
    UpdateGauges();
    if (extensions.watch_fleet) watcher_ = extensions.watch_fleet(database_, metrics_);
    if (extensions.open_door) {
      door_ = extensions.open_door(
          {options, access_, [this] { return metrics_.AsText(); },
           [this] { return queue_.Status(); }, std::bind_front(&Coordinator::SubmitOne, this),
           [this](const std::string& batch) { return queue_.Cancel(RowOf(database_, batch)); }});
    }
    rpc_ = ServeRpc(options, credentials_, backend_);
    upkeep_ = Repeating(kUpkeepSeconds, "keep up the queue",
                        [this](const std::stop_token&) { KeepUp(); });
    const double keep = options.keep_seconds;
    housekeeping_ =
        Repeating(keep > 0 ? std::clamp(keep, 1.0, kHousekeepingSeconds) : kHousekeepingSeconds,
                  "tidy the database", [this, keep](const std::stop_token& stop) {
                    RemoveIncompleteBatches(database_, backend_.live_submissions);
                    queue_.FinishCancelling();
                    if (keep > 0) PruneBatches(database_, SystemTime() - keep, stop);
                  });
  }

  ~Coordinator() override {
    backend_.job_queued.Close();
    backend_.verdict_stored.Close();
    rpc_.reset();
  }

  void OnVerdict(const std::string& batch_id, const v1::Verdict& verdict) override {
    metrics_.CountVerdict(verdict);
    backend_.verdict_stored.Ring(batch_id);
  }
  void OnQueued() override { backend_.job_queued.Ring(); }
  void OnRetry() override { metrics_.CountRetry(); }
  void OnLeaseLapsed() override { metrics_.CountLapsedLease(); }

 private:
  void SubmitOne(const Caller& caller, const v1::SubmitBatchRequest::Header& header,
                 const v1::Pair& pair) {
    v1::SubmitBatchRequest::Chunk chunk;
    *chunk.add_pairs() = pair;
    backend_.Submit(caller, header, [&](Submission& submission) { submission.Add(chunk); });
  }

  void UpdateGauges() {
    metrics_.SetQueue(queue_.Measure(), queue_.options());
    metrics_.SetFleet(fleet_.List());
    metrics_.MeasureDisk(database_file_);
  }

  void KeepUp() {
    fleet_.ForgetSilentWorkers();
    UpdateGauges();
    // After a stall of this process or its disk, or a jump of the clock, the silence was ours.
    const double now = SystemTime();
    if (now - std::exchange(kept_up_at_, now) > kUpkeepSeconds + queue_.options().lease_seconds / 2)
      queue_.RenewAll();
    queue_.ExpireLeases();
    if (watcher_) watcher_(fleet_.List());
  }

  // First, so that a mistake in them is found before the database is made.
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  Access access_;
  const std::filesystem::path database_file_;
  store::Database database_;
  Metrics metrics_;
  Fleet fleet_;
  Queue queue_;
  FleetWatcher watcher_;
  Backend backend_{access_, database_, fleet_, queue_};
  Running door_;
  Running rpc_;
  double kept_up_at_ = SystemTime();
  std::jthread upkeep_;
  std::jthread housekeeping_;
};

}  // namespace

Running Start(const Options& options, const Extensions& extensions) {
  RequireGuarded(options);
  // A limit on file size is then a write that fails, like any full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  return std::make_shared<Coordinator>(options, extensions);
}

}  // namespace assay::coordinator
