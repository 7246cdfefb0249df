// `assay gdn-check`, and its lines in `assay status`.
#include <spdlog/fmt/fmt.h>

#include <iostream>

#include "base/errors.h"
#include "base/text.h"
#include "cli/commands/batch_run.h"
#include "cli/export/outputs.h"
#include "cli/files/json_lines.h"
#include "cli/terminal/tables.h"
#include "gdn_check/gdn_check.h"
#include "verdict/policy.h"

namespace assay::gdn_check {
namespace {

v1::SubmitBatchRequest::Header GdnHeader(const cli::Flags& flags) {
  const bool on_cpu = flags.worker.device == worker::DeviceChoice::kCpu;
  if (!cli::IsUtf8(flags.card)) throw InputError("--card is not UTF-8 text");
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

cli::PairSpool GdnPairs(const std::vector<std::string>& wanted) {
  cli::PairSpool pairs;
  for (const std::string_view member : kGdnMembers) {
    if (wanted.empty() || std::ranges::count(wanted, member) > 0) pairs.Add(GdnPair(member));
  }
  return pairs;
}

std::string ErrorText(bool is_known, double error) {
  return is_known ? fmt::format("{:.1e}", error) : "-";
}

std::string ChecksWith(const v1::Verdict& verdict, v1::Check::Status status, bool waived = false) {
  std::vector<std::string> ids;
  for (const v1::Check& check : verdict.checks()) {
    const bool is_waived = std::ranges::count(verdict.policy().waive(), check.id()) > 0;
    if (check.status() == status && is_waived == waived) ids.push_back(Printable(check.id()));
  }
  return ids.empty() ? "-" : fmt::format("{}", fmt::join(ids, " "));
}

// A row for each member, and then why any did not pass.
std::string DescribeMembers(const Results& results, int /*descriptor*/) {
  cli::Table table{.rows = {{"Member", "Outcome", "Device", "Back end", "Failed", "Failed, waived",
                             "Refused", "fp16 error", "bf16 error"}},
                   .word_columns = 7};
  std::string reasons;
  for (const auto& [position, verdict] : results.by_position) {
    const v1::GdnResult& result = verdict.gdn();
    table.rows.push_back({Printable(verdict.id()), ShortName(verdict.outcome()),
                          Printable(verdict.device()), Printable(result.back_end()),
                          ChecksWith(verdict, v1::Check::STATUS_FAIL),
                          ChecksWith(verdict, v1::Check::STATUS_FAIL, /*waived=*/true),
                          ChecksWith(verdict, v1::Check::STATUS_REFUSED),
                          ErrorText(result.has_fp16_error(), result.fp16_error()),
                          ErrorText(result.has_bf16_error(), result.bf16_error())});
    if (!verdict.reason().empty())
      reasons += fmt::format("\n{}: {}", Printable(verdict.id()), Printable(verdict.reason()));
  }
  const std::string shortfall = results.Shortfall();
  return (shortfall.empty() ? "" : "Incomplete: " + shortfall + ".\n") + InColumns(table) +
         reasons + (reasons.empty() ? "" : "\n");
}

}  // namespace

std::string DescribeResults(const v1::Device& device) {
  if (device.gdn_results().empty()) return "";
  std::vector<std::string> members;
  for (const v1::GdnResult& result : device.gdn_results())
    members.push_back(Printable(result.member()) + ' ' + ShortName(result.outcome()));
  return fmt::format("      GDN on {}: {}\n", Printable(device.gdn_back_end()),
                     fmt::join(members, ", "));
}

int Run(const std::vector<std::string>& members, const cli::Flags& flags,
        const cli::Signals& signals) {
  const v1::SubmitBatchRequest::Header header = GdnHeader(flags);
  RequireWritableOutputs(flags);
  cli::ServiceChoice service{flags.source.endpoint(), flags.source.database, flags.worker};
  // The model on a CPU says nothing of a card, so it must be asked for.
  if (service.worker.device == worker::DeviceChoice::kAuto)
    service.worker.device = worker::DeviceChoice::kCuda;
  const cli::PairSpool pairs = GdnPairs(members);
  int status = cli::kServiceFailed;
  WithBatch(service, header, pairs, signals, [&](const auto& receipt, cli::Source& source) {
    if (!flags.source.server.empty()) {
      std::cerr << "Submitted as batch " << receipt.batch_id() << ".\n";
      if (!receipt.warning().empty())
        std::cerr << "It waits, since " << Printable(receipt.warning()) << ".\n";
    }
    status = Collect(source, /*wait=*/true, flags, signals, DescribeMembers);
  });
  return status;
}

}  // namespace assay::gdn_check
