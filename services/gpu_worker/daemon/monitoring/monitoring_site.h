// A worker's HTTP side: /metrics, /healthz and /readyz, for anyone who can reach the port.
#pragma once

#include "base/network/http/server.h"
#include "gpu_worker/daemon/monitoring/vitals.h"
#include "gpu_worker/daemon/monitoring/worker_metrics.h"

namespace assay::worker {

inline HttpAnswer AnswerToProbe(std::string_view trouble) {
  return trouble.empty() ? HttpAnswer{.body = "ok\n"} : PlainRefusal(503, std::string(trouble));
}

inline HttpSite MonitoringSite(const WorkerMetrics& metrics, const Vitals& vitals) {
  const std::map<std::string, HttpHandler> pages{
      {"/healthz",
       [&vitals](const HttpRequest&) {
         return AnswerToProbe(vitals.IsStuck(Vitals::Clock::now()) ? "the worker is stuck" : "");
       }},
      {"/readyz", [&vitals](const HttpRequest&) { return AnswerToProbe(vitals.WhyNotReady()); }},
      {"/metrics", MetricsPage([&metrics] { return metrics.AsText(); })}};
  const auto handle = [pages](const HttpRequest& request) {
    if (!request.OnlyReads()) return HttpAnswer{.status = 405, .headers = {{"Allow", "GET, HEAD"}}};
    const auto page = pages.find(request.path);
    return page == pages.end() ? PlainRefusal(404, "there is no such page") : page->second(request);
  };
  const auto standing_of = [pages](const HttpRequest& request) {
    return pages.contains(request.path) ? Standing::kProbe : Standing::kStranger;
  };
  return {.handle = handle, .standing_of = standing_of, .threads = 0};
}

}  // namespace assay::worker
