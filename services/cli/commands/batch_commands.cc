// assay audit, assay submit and assay results.
#include <spdlog/fmt/fmt.h>

#include <iostream>

#include "base/errors.h"
#include "base/text.h"
#include "cli/commands/batch_run.h"
#include "cli/export/outputs.h"
#include "cli/files/output_file.h"
#include "cli/flags/commands.h"
#include "cli/input/read_pairs.h"
#include "cli/source/client.h"
#include "cli/text/words.h"

namespace assay::cli {
namespace {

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

}  // namespace

int Audit(const Flags& flags, const Signals& signals) {
  v1::SubmitBatchRequest::Header header = HeaderFor(flags);
  if (!flags.input.print_pairs) RequireWritableOutputs(flags);
  const PairSpool pairs = PairsFor(flags, signals, *header.mutable_settings());
  if (flags.input.print_pairs) return PrintPairs(pairs);
  return RunBatch(flags, header, pairs, signals,
                  [&](const Results& results, const Summary& summary, int descriptor) {
                    return Summarize(results, summary, WhereKept(flags, results.batch_id),
                                     StyleFor(descriptor));
                  });
}

int Submit(const Flags& flags, const Signals& signals) {
  v1::SubmitBatchRequest::Header header = HeaderFor(flags);
  const PairSpool pairs = PairsFor(flags, signals, *header.mutable_settings());
  if (flags.input.print_pairs) return PrintPairs(pairs);
  const v1::SubmitBatchResponse receipt =
      Client(flags.source.endpoint(), signals.any()).Submit(header, pairs);
  PassOnWarning(receipt);
  try {
    Print(fmt::format("Submitted {} as batch\n{}\n", Counted(pairs.size()), receipt.batch_id()));
  } catch (const ServiceError& error) {
    throw ServiceError(
        fmt::format("{}; the batch is queued as {}", error.what(), receipt.batch_id()));
  }
  return kAllPassed;
}

int ShowResults(const Flags& flags, const Signals& signals) {
  RequireWritableOutputs(flags);
  // Written out again, a trimmed line would look whole.
  Source source(Chosen(flags, signals.any()), {.evidence = HasOutputs(flags)}, signals.any());
  return Collect(source, flags.wait, flags, signals,
                 [&](const Results& results, const Summary& summary, int descriptor) {
                   return Summarize(results, summary, source.location(), StyleFor(descriptor));
                 });
}

}  // namespace assay::cli
