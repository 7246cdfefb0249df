// assay gdn-check.
#include <iostream>

#include "base/errors.h"
#include "base/text.h"
#include "cli/commands/batch_run.h"
#include "cli/export/outputs.h"
#include "cli/files/json_lines.h"
#include "cli/flags/commands.h"
#include "cli/text/gdn_text.h"
#include "verdict/gdn_check.h"

namespace assay::cli {
namespace {

v1::SubmitBatchRequest::Header GdnHeader(const Flags& flags) {
  const bool on_cpu = flags.worker.device == worker::DeviceChoice::kCpu;
  if (!IsUtf8(flags.card)) throw InputError("--card is not UTF-8 text");
  if (on_cpu && !flags.card.empty())
    throw InputError("a batch cannot need both the CPU and a card");
  v1::SubmitBatchRequest::Header header;
  v1::Settings& settings = *header.mutable_settings() = GdnSettings(on_cpu);
  if (flags.seed) settings.set_seed(*flags.seed);
  const char* kind = on_cpu ? "cpu" : "cuda";
  settings.mutable_requirements()->set_device(flags.card.empty() ? kind : flags.card);
  // A private worker must say why it cannot, since no other will come.
  if (flags.source.server.empty()) settings.clear_requirements();
  return header;
}

PairSpool GdnPairs(const std::vector<std::string>& wanted) {
  PairSpool pairs;
  for (const std::string_view member : kGdnMembers) {
    if (wanted.empty() || std::ranges::count(wanted, member) > 0) pairs.Add(GdnPair(member));
  }
  return pairs;
}

std::string DescribeMembers(const Results& results, int /*descriptor*/) {
  std::vector<v1::Verdict> verdicts;
  verdicts.reserve(results.by_position.size());
  for (const auto& entry : results.by_position) verdicts.push_back(entry.second);
  const std::string shortfall = results.Shortfall();
  return (shortfall.empty() ? "" : "Incomplete: " + shortfall + ".\n") + DescribeGdnCheck(verdicts);
}

}  // namespace

int CheckGdn(const Flags& flags, const Signals& signals) {
  const v1::SubmitBatchRequest::Header header = GdnHeader(flags);
  RequireWritableOutputs(flags);
  ServiceChoice service{flags.source.endpoint(), flags.source.database, flags.worker};
  // The model on a CPU says nothing of a card, so it must be asked for.
  if (service.worker.device == worker::DeviceChoice::kAuto)
    service.worker.device = worker::DeviceChoice::kCuda;
  const PairSpool pairs = GdnPairs(flags.gdn_members);
  int status = kServiceFailed;
  WithBatch(service, header, pairs, signals, [&](const auto& receipt, Source& source) {
    if (!flags.source.server.empty()) {
      std::cerr << "Submitted as batch " << receipt.batch_id() << ".\n";
      if (!receipt.warning().empty())
        std::cerr << "It waits, since " << Printable(receipt.warning()) << ".\n";
    }
    status = Collect(source, /*wait=*/true, flags, signals, DescribeMembers);
  });
  return status;
}

}  // namespace assay::cli
