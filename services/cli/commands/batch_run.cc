#include "cli/commands/batch_run.h"

#include <unistd.h>

#include <csignal>
#include <iostream>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/pause.h"
#include "base/text.h"
#include "cli/export/outputs.h"
#include "cli/files/json_lines.h"
#include "cli/source/client.h"
#include "cli/terminal/progress_bar.h"

namespace assay::cli {
namespace {

constexpr double kReceiptGraceSeconds = 1;
constexpr double kCancelGraceSeconds = 5;

// Passes on a stop some time after it came.
class LateStop {
 public:
  LateStop(const std::stop_token& stop, double seconds)
      : on_stop_(stop, [this, seconds] {
          timer_ = std::jthread([this, seconds](const std::stop_token& done) {
            if (Pause(done, seconds)) late_.request_stop();
          });
        }) {}

  [[nodiscard]] std::stop_token token() const { return late_.get_token(); }

 private:
  std::stop_source late_;
  std::jthread timer_;
  std::stop_callback<std::function<void()>> on_stop_;
};

void CancelOnTheWayOut(const Endpoint& server, const std::string& batch_id,
                       const std::stop_token& stop) {
  try {
    Client(server, LateStop(stop, kCancelGraceSeconds).token()).Cancel(batch_id);
    std::cerr << "Cancelled batch " << batch_id << ".\n";
  } catch (const std::exception& error) {
    std::cerr << "assay: batch " << batch_id
              << " could not be cancelled: " << Printable(error.what()) << '\n';
  }
}

v1::Requirements RequirementsFor(const Flags& flags) {
  v1::Requirements wanted;
  if (flags.source.server.empty()) return wanted;
  if (!IsUtf8(flags.card)) throw InputError("--card is not UTF-8 text");
  if (flags.worker.device == worker::DeviceChoice::kCpu && !flags.card.empty())
    throw InputError("a batch cannot need both the CPU and a card");
  if (flags.worker.device != worker::DeviceChoice::kAuto)
    wanted.set_device(flags.worker.device == worker::DeviceChoice::kCpu ? "cpu" : "cuda");
  if (!flags.card.empty()) wanted.set_device(flags.card);
  wanted.set_memory_bytes(static_cast<int64_t>(flags.card_gib * (1 << 30)));
  return wanted;
}

int StatusOf(const Results& results, Summary& summary) {
  if (summary.outcomes[v1::OUTCOME_ERROR] > results.cancelled) return kServiceFailed;
  return summary.outcomes[v1::OUTCOME_PASS] == results.total ? kAllPassed : kNotAllPassed;
}

void WithBatch(const Flags& flags, const v1::SubmitBatchRequest::Header& header,
               const PairSpool& pairs, const Signals& signals,
               const std::function<void(const v1::SubmitBatchResponse&, Source&)>& use) {
  WithService(flags, signals.any(), [&](const Endpoint& server, const std::stop_token& stop) {
    // The coordinator may have the batch already, and only its id can cancel it.
    const v1::SubmitBatchResponse receipt =
        Client(server, LateStop(stop, kReceiptGraceSeconds).token()).Submit(header, pairs);
    const Location location{
        .batch = receipt.batch_id(), .server = server.address, .credentials = server.credentials};
    try {
      Source source(location, {}, stop);
      use(receipt, source);
    } catch (const ServiceError&) {
      // After a hang-up, the user may well come back for the verdicts.
      const bool unwanted = signals.received() == SIGINT || signals.received() == SIGTERM;
      if (unwanted && !flags.source.server.empty()) CancelOnTheWayOut(server, location.batch, stop);
      throw;
    }
  });
}

}  // namespace

v1::SubmitBatchRequest::Header HeaderFor(const Flags& flags) {
  v1::SubmitBatchRequest::Header header;
  header.set_key(flags.key);
  v1::Settings& settings = *header.mutable_settings();
  if (flags.seed) settings.set_seed(*flags.seed);
  settings.set_timeout_seconds(flags.timeout_seconds);
  if (!flags.source.policy.empty()) *settings.mutable_policy() = ReadPolicy(flags.source.policy);
  settings.set_priority(flags.priority);
  settings.set_time(flags.time);
  settings.set_fail_fast(flags.fail_fast);
  settings.set_fresh(flags.fresh);
  settings.mutable_labels()->insert(flags.labels.begin(), flags.labels.end());
  // An empty message would make a resend from another client differ.
  if (const v1::Requirements wanted = RequirementsFor(flags); wanted.ByteSizeLong() > 0)
    *settings.mutable_requirements() = wanted;
  RequireWithinBounds(header);
  return header;
}

v1::Verdict OnlyVerdict(const Flags& flags, const v1::SubmitBatchRequest::Header& header,
                        const PairSpool& pair, const Signals& signals, const char* name) {
  Results results;
  v1::Verdict only;
  WithBatch(flags, header, pair, signals, [&](const auto& receipt, Source& source) {
    if (!flags.source.server.empty() && !receipt.warning().empty())
      std::cerr << name << " waits, since " << Printable(receipt.warning()) << ".\n";
    source.Read(/*wait=*/true, results,
                [&](int64_t /*position*/, const v1::Verdict& verdict) { only = verdict; });
  });
  return only;
}

int RunBatch(const Flags& flags, const v1::SubmitBatchRequest::Header& header,
             const PairSpool& pairs, const Signals& signals, const DescribeResults& describe) {
  int status = kServiceFailed;
  WithBatch(flags, header, pairs, signals, [&](const auto& receipt, Source& source) {
    if (!flags.source.server.empty()) {
      std::cerr << "Submitted as batch " << receipt.batch_id() << ".\n";
      PassOnWarning(receipt);
    }
    status = Collect(source, /*wait=*/true, flags, signals, describe);
  });
  return status;
}

int Collect(Source& source, bool wait, const Flags& flags, const Signals& signals,
            const DescribeResults& describe) {
  Results results;
  Summary summary;
  VerdictSpool verdicts;
  const auto take = [&, exported = HasOutputs(flags)](int64_t position,
                                                      const v1::Verdict& verdict) {
    if (exported) verdicts.Put(position, verdict);
    summary.Add(position, verdict);
  };
  const auto present = [&] {
    const int descriptor = TakesStandardOutput(flags) ? STDERR_FILENO : STDOUT_FILENO;
    WriteOutputs(flags, results, verdicts, describe(results, summary, descriptor), signals.any());
  };
  try {
    std::optional<ProgressBar> progress;
    if (wait) progress.emplace();
    source.Read(wait, results, take, [&] {
      if (progress) progress->Update(results.finished, results.total);
    });
  } catch (const std::exception&) {
    // What was paid for is kept.
    if (results.finished > 0 && results.file.empty()) present();
    throw;
  }
  present();
  return StatusOf(results, summary);
}

std::string NameOfBatch(const Flags& flags) {
  const std::string& named = flags.source.batch;
  if (flags.labels.empty()) {
    if (named.empty()) throw InputError("name a batch by its id, as latest, or with --label");
    return named;
  }
  if (flags.source.IsFile()) throw InputError("--label finds a batch, so add --server or --db");
  if (!named.empty() && named != kLatest)
    throw InputError("--label finds a batch that is not named; say latest in place of the id");
  return std::string(kLatest);
}

Location Chosen(const Flags& flags, const std::stop_token& stop) {
  Location location = flags.source;
  location.batch = NameOfBatch(flags);
  if (location.batch == kLatest && !location.IsFile())
    location.batch = Source(location, {}, stop).Newest(flags.labels).batch_id();
  return location;
}

void PassOnWarning(const v1::SubmitBatchResponse& receipt) {
  if (!receipt.warning().empty()) std::cerr << "For now, " << Printable(receipt.warning()) << ".\n";
}

}  // namespace assay::cli
