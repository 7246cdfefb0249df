// assay audit, assay submit and assay results.
#include <spdlog/fmt/fmt.h>

#include <iostream>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/text.h"
#include "cli/commands/batch_run.h"
#include "cli/export/outputs.h"
#include "cli/files/json_lines.h"
#include "cli/files/output_file.h"
#include "cli/flags/commands.h"
#include "cli/input/read_pairs.h"
#include "cli/report/summary.h"
#include "cli/source/client.h"
#include "cli/source/policy_file.h"

namespace assay::cli {
namespace {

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
  // Left out if empty, so that a resend matches what an earlier release stored.
  if (const v1::Requirements wanted = RequirementsFor(flags); wanted.ByteSizeLong() > 0)
    *settings.mutable_requirements() = wanted;
  RequireWithinBounds(header);
  return header;
}

// The files may settle the precision.
PairSpool PairsFor(const Flags& flags, const Signals& signals, v1::Settings& settings) {
  InputBatch batch = ReadPairs(flags.paths, flags.input, flags.worker.python, signals.any());
  for (const std::string& note : batch.notes) std::cerr << "assay: " << Printable(note) << '\n';
  settings.set_precision(batch.precision);
  return std::move(batch.pairs);
}

int PrintPairs(const PairSpool& pairs) {
  pairs.ForEach([](const v1::Pair& pair) { Print(AsPlainLine(pair)); });
  return kAllPassed;
}

void PassOnWarning(const v1::SubmitBatchResponse& receipt) {
  if (!receipt.warning().empty()) std::cerr << "For now, " << Printable(receipt.warning()) << ".\n";
}

// Where an audit's verdicts can be read once it is over, if anywhere.
std::optional<Location> WhereKept(const Flags& flags, const std::string& batch_id) {
  if (!flags.source.IsFile()) {
    Location kept = flags.source;
    kept.batch = batch_id;
    kept.policy.clear();
    return kept;
  }
  if (flags.json.empty() || IsStandardOutput(flags.json) || IsStream(flags.json))
    return std::nullopt;
  return Location{.batch = flags.json};
}

DescribeResults SummaryFor(const std::optional<Location>& kept) {
  return [kept](const Results& results, int descriptor) {
    return Summarize(results, kept, StyleFor(descriptor));
  };
}

}  // namespace

int Audit(const Flags& flags, const Signals& signals) {
  v1::SubmitBatchRequest::Header header = HeaderFor(flags);
  if (!flags.input.print_pairs) RequireWritableOutputs(flags);
  const PairSpool pairs = PairsFor(flags, signals, *header.mutable_settings());
  if (flags.input.print_pairs) return PrintPairs(pairs);
  const ServiceChoice service{flags.source.endpoint(), flags.source.database, flags.worker};
  int status = kServiceFailed;
  WithBatch(service, header, pairs, signals, [&](const auto& receipt, Source& source) {
    if (!flags.source.server.empty()) {
      std::cerr << "Submitted as batch " << receipt.batch_id() << ".\n";
      PassOnWarning(receipt);
    }
    status = Collect(source, /*wait=*/true, flags, signals,
                     SummaryFor(WhereKept(flags, receipt.batch_id())));
  });
  return status;
}

int Submit(const Flags& flags, const Signals& signals) {
  v1::SubmitBatchRequest::Header header = HeaderFor(flags);
  const PairSpool pairs = PairsFor(flags, signals, *header.mutable_settings());
  if (flags.input.print_pairs) return PrintPairs(pairs);
  const v1::SubmitBatchResponse receipt =
      Client(flags.source.endpoint(), signals.any()).Submit(header, pairs);
  PassOnWarning(receipt);
  try {
    Print(fmt::format("Submitted {} {} as batch\n{}\n", pairs.size(),
                      pairs.size() == 1 ? "kernel" : "kernels", receipt.batch_id()));
  } catch (const ServiceError& error) {
    throw ServiceError(
        fmt::format("{}; the batch is queued as {}", error.what(), receipt.batch_id()));
  }
  return kAllPassed;
}

int ShowResults(const Flags& flags, const Signals& signals) {
  RequireWritableOutputs(flags);
  // Written out again, a trimmed line would look whole.
  const auto source = Source::Open(flags.source, {.evidence = HasOutputs(flags)}, signals.any());
  return Collect(*source, flags.wait, flags, signals, SummaryFor(source->location()));
}

}  // namespace assay::cli
