// `assay gdn-check`, and its lines in `assay status`.
#include <spdlog/fmt/fmt.h>

#include "base/text.h"
#include "cli/commands/batch_run.h"
#include "cli/export/outputs.h"
#include "cli/terminal/tables.h"
#include "gdn_check/gdn_check.h"
#include "verdict/policy.h"

namespace assay::gdn_check {
namespace {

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
std::string DescribeMembers(const Results& results, const cli::Summary& summary,
                            int /*descriptor*/) {
  cli::Table table{.rows = {{"Member", "Outcome", "Device", "Back end", "Failed", "Failed, waived",
                             "Refused", "fp16 error", "bf16 error"}},
                   .word_columns = 7};
  std::string reasons;
  for (const auto& [position, verdict] : summary.first) {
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

int Run(const std::vector<std::string>& members, cli::Flags flags, const cli::Signals& signals) {
  const bool on_cpu = flags.worker.device == worker::DeviceChoice::kCpu;
  // The model on a CPU says nothing of a card, so it must be asked for.
  if (!on_cpu) flags.worker.device = worker::DeviceChoice::kCuda;
  v1::SubmitBatchRequest::Header header = HeaderFor(flags);
  header.mutable_settings()->MergeFrom(GdnSettings(on_cpu));
  // A private worker must say why it cannot, since no other will come.
  if (flags.source.server.empty()) header.mutable_settings()->clear_requirements();
  RequireWritableOutputs(flags);
  return RunBatch(flags, header, GdnPairs(members), signals, DescribeMembers);
}

}  // namespace assay::gdn_check
