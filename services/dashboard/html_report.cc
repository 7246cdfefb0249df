#include "dashboard/html_report.h"

#include <absl/strings/str_replace.h>
#include <spdlog/fmt/fmt.h>

#include "base/tokens.h"
#include "dashboard/assets.h"
#include "dashboard/views/json.h"

namespace assay::dashboard {
namespace {

constexpr size_t kKernelPagesBytes = size_t{32} << 20;
constexpr int64_t kMostSavedRows = 50'000;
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

}  // namespace

void HtmlReport::Add(int64_t position, const v1::Verdict& verdict) {
  counts_.Add(verdict);
  if (grid_.size() == 0) labels_ = JsonOf(verdict)["labels"];
  if (grid_.size() == kMostSavedRows) return;
  grid_.Add(position, verdict);
  (verdict.outcome() == v1::OUTCOME_PASS ? passed_ : not_passed_).Put(position, verdict);
}

Json HtmlReport::BatchPage(const Results& results) const {
  Json batch{{"batch_id", results.file.empty() ? results.batch_id : results.file},
             {"total", results.total},
             {"finished", results.finished},
             {"shortfall", results.Shortfall()},
             {"cancelled", results.cancelled > 0},
             {"counts", counts_.AsJson()}};
  // A file may join several batches.
  if (results.file.empty() && results.finished > 0) batch["settings"]["labels"] = labels_;
  return {{"batch", batch},
          {"grid", grid_.AsJson()},
          {"grid_rows", grid_.size()},
          {"page_size", kSavedRowsAPage}};
}

std::string HtmlReport::Text(const Results& results, const Location& location,
                             const ReadKernel& read) const {
  std::string kernels;
  for (const VerdictSpool* verdicts : {&not_passed_, &passed_}) {
    verdicts->ForEach([&](int64_t /*position*/, const v1::Verdict& verdict) {
      if (kernels.size() >= kKernelPagesBytes) return;
      if (!kernels.empty()) kernels += ',';
      kernels += Serialised(KernelView(read(verdict), location));
    });
  }
  std::string data = fmt::format(R"({{"batch":{},"kernels":[{}]}})", Serialised(BatchPage(results)),
                                 std::exchange(kernels, {}));
  // Only "<" could end the element, and JSON has it only in strings.
  data = absl::StrReplaceAll(data, {{"<", "\\u003c"}});
  // The data cannot hold its own digest, and the same batch always gives the same file.
  return fmt::format(kSavedPage, fmt::arg("nonce", Digest(data)), fmt::arg("style", kStyleText),
                     fmt::arg("data", data), fmt::arg("script", kScriptText));
}

}  // namespace assay::dashboard
