// assay coordinator and assay worker.
#include <spdlog/spdlog.h>

#include "base/bounds.h"
#include "base/pause.h"
#include "cli/flags/commands.h"
#include "gpu_worker/daemon/worker.h"
#include "http/server.h"

namespace assay::cli {

int ServeCoordinator(const Flags& flags, const Signals& signals) {
  coordinator::Options options = flags.coordinator;
  options.database = flags.source.database;
  options.keep_seconds = flags.days * kSecondsADay;
  const coordinator::Running running = coordinator::Start(options, {http::Open, flags.watch_fleet});
  while (Pause(signals.any(), kMaxTimeoutSeconds)) {
  }
  spdlog::info("stopping");
  return kAllPassed;
}

int ServeWorker(const Flags& flags, const Signals& signals) {
  worker::RunWorker(flags.source.endpoint(), flags.worker,
                    {.drain = signals.any(), .abort = signals.urgent()});
  return kAllPassed;
}

}  // namespace assay::cli
