#include "cli/text/gdn_text.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/text.h"
#include "cli/terminal/tables.h"
#include "verdict/policy.h"

namespace assay::cli {
namespace {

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

}  // namespace

std::string DescribeGdnCheck(const std::vector<v1::Verdict>& verdicts) {
  Table table{.rows = {{"Member", "Outcome", "Device", "Back end", "Failed", "Failed, waived",
                        "Refused", "fp16 error", "bf16 error"}},
              .word_columns = 7};
  std::string reasons;
  for (const v1::Verdict& verdict : verdicts) {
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
  return InColumns(table) + reasons + (reasons.empty() ? "" : "\n");
}

std::string DescribeGdnResults(const v1::Device& device) {
  if (device.gdn_results().empty()) return "";
  std::vector<std::string> members;
  for (const v1::GdnResult& result : device.gdn_results())
    members.push_back(Printable(result.member()) + ' ' + ShortName(result.outcome()));
  return fmt::format("      GDN on {}: {}\n", Printable(device.gdn_back_end()),
                     fmt::join(members, ", "));
}

}  // namespace assay::cli
