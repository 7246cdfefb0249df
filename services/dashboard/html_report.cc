#include "dashboard/html_report.h"

#include <absl/strings/str_replace.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/tokens.h"
#include "dashboard/assets.h"
#include "dashboard/views/counts.h"
#include "dashboard/views/grid.h"
#include "dashboard/views/json.h"

namespace assay::dashboard {
namespace {

constexpr size_t kKernelPagesBytes = size_t{32} << 20;
constexpr int kSavedRowsAPage = 100;

constexpr const char* kSavedPage = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Kernel Assay</title>
<style nonce="{nonce}">{style}</style>
</head>
<body>
<noscript>This report needs JavaScript.</noscript>
<script type="application/json" id="saved">{data}</script>
<script nonce="{nonce}">{script}</script>
</body>
</html>
)";

Json SavedBatch(const Results& results) {
  Grid grid;
  Counts counts;
  for (const auto& [position, verdict] : results.by_position) {
    grid.Add(position, verdict);
    counts.Add(verdict);
  }
  Json batch{{"batch_id", results.file.empty() ? results.batch_id : results.file},
             {"total", results.total},
             {"finished", grid.size()},
             {"shortfall", results.Shortfall()},
             {"cancelled",
              std::ranges::any_of(results.by_position,
                                  [](const auto& entry) { return entry.second.cancelled(); })},
             {"counts", counts.AsJson()}};
  // A file may join several batches.
  if (results.file.empty() && !results.by_position.empty())
    batch["settings"]["labels"] = JsonOf(results.by_position.begin()->second)["labels"];
  return {
      {"batch", batch}, {"grid", grid.Select({}, 0, grid.size())}, {"page_size", kSavedRowsAPage}};
}

}  // namespace

std::string ReportAsHtml(const Results& results, const Location& location,
                         const std::function<v1::GetKernelResponse(const std::string&)>& read) {
  Json saved{{"batch", SavedBatch(results)}, {"kernels", Json::array()}};
  size_t bytes = 0;
  for (const bool passed : {false, true}) {
    for (const auto& [position, verdict] : results.by_position) {
      if ((verdict.outcome() == v1::OUTCOME_PASS) != passed || bytes >= kKernelPagesBytes) continue;
      saved["kernels"].push_back(KernelView(read(verdict.id()), location));
      bytes += Serialised(saved["kernels"].back()).size();
    }
  }
  // Only "<" could end the element, and JSON has it only in strings.
  const std::string data = absl::StrReplaceAll(Serialised(saved), {{"<", "\\u003c"}});
  // The data cannot hold its own digest, and the same batch always gives the same file.
  return fmt::format(kSavedPage, fmt::arg("nonce", Digest(data)), fmt::arg("style", kStyleText),
                     fmt::arg("data", data), fmt::arg("script", kScriptText));
}

}  // namespace assay::dashboard
