// assay gdn-check.
#include <iostream>

#include "cli/client.h"
#include "cli/commands.h"
#include "cli/export/outputs.h"
#include "cli/gdn_text.h"
#include "cli/json_lines.h"
#include "cli/private_service.h"
#include "cli/progress_bar.h"
#include "common/errors.h"
#include "common/gdn_check.h"
#include "common/text.h"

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

}  // namespace

int CheckGdn(const Flags& flags, const Signals& signals) {
  const v1::SubmitBatchRequest::Header header = GdnHeader(flags);
  RequireWritableOutputs(flags);
  ServiceChoice service{flags.source.endpoint(), flags.source.database, flags.worker};
  // The model on a CPU says nothing of a card, so it must be asked for.
  if (service.worker.device == worker::DeviceChoice::kAuto)
    service.worker.device = worker::DeviceChoice::kCuda;
  Results results;
  WithService(service, signals.any(), [&](const Endpoint& server, const std::stop_token& stop) {
    const auto receipt = Client(server, stop).Submit(header, GdnPairs(flags.gdn_members));
    if (!flags.source.server.empty()) {
      std::cerr << "Submitted as batch " << receipt.batch_id() << ".\n";
      if (!receipt.warning().empty())
        std::cerr << "It waits, since " << Printable(receipt.warning()) << ".\n";
    }
    ProgressBar progress;
    Source::Open(
        {.batch = receipt.batch_id(), .server = server.address, .credentials = server.credentials},
        {}, stop)
        ->Read(/*wait=*/true, results,
               [&] { progress.Update(std::ssize(results.by_position), results.total); });
  });

  std::vector<v1::Verdict> verdicts;
  verdicts.reserve(results.by_position.size());
  for (const auto& entry : results.by_position) verdicts.push_back(entry.second);
  (TakesStandardOutput(flags) ? std::cerr : std::cout) << DescribeGdnCheck(verdicts) << std::flush;
  WriteOutputs(flags, results);
  return StatusOf(results);
}

}  // namespace assay::cli
