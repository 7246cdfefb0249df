// The commands that run a service and look after it.
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/pause.h"
#include "base/text.h"
#include "cli/commands/batch_run.h"
#include "cli/export/outputs.h"
#include "cli/files/output_file.h"
#include "cli/flags/commands.h"
#include "cli/source/client.h"
#include "cli/source/source.h"
#include "cli/text/descriptions.h"
#include "cli/text/words.h"
#include "coordinator/access/access.h"
#include "gpu_worker/daemon/worker.h"
#include "http/gym/door.h"
#include "http/server.h"
#include "store/pruning.h"
#include "verdict/views/verdict_json.h"

namespace assay::cli {
namespace {

v1::PruneBatchesResponse PruneFile(const std::string& path, double age,
                                   const std::stop_token& stop) {
  const double finished_by = SystemTime() - age;
  {
    // Opening it to write would migrate an older file, and make one that is missing.
    store::Database reader(path, store::Database::ReadOnly());
    if (BatchesFinishedBy(reader, finished_by).empty()) return {};
  }
  store::Database database(path);
  return PruneBatches(database, finished_by, stop);
}

}  // namespace

int ServeCoordinator(const Flags& flags, const Signals& signals) {
  coordinator::Options options = flags.coordinator;
  options.database = flags.source.database;
  options.keep_seconds = flags.days * kSecondsADay;
  // The usual soft limit of 1,024 is too few for the connections of a fleet and its trainers.
  if (rlimit descriptors{}; getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
  }
  const v1::Policy policy =
      flags.source.policy.empty() ? v1::Policy() : ReadPolicy(flags.source.policy);
  const auto open_doors = [&](const coordinator::Inside& inside) {
    return std::make_shared<std::pair<coordinator::Running, coordinator::Running>>(
        http::Open(inside), http::gym::Open(inside, policy));
  };
  const coordinator::Running running = coordinator::Start(options, {open_doors, flags.watch_fleet});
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

int Cancel(const Flags& flags, const Signals& signals) {
  const std::string batch = NameOfBatch(flags);
  const v1::CancelBatchResponse done =
      Client(flags.source.endpoint(), signals.any()).Cancel(batch, flags.labels);
  Print(fmt::format("Cancelled {}{}.\n", Counted(done.cancelled()),
                    batch == kLatest ? " of batch " + Printable(done.batch_id()) : ""));
  return kAllPassed;
}

int ShowStatus(const Flags& flags, const Signals& signals) {
  const v1::GetStatusResponse status = Client(flags.source.endpoint(), signals.any())
                                           .Call(&Client::Stub::GetStatus, v1::GetStatusRequest());
  Print(flags.format == ReportFormat::kJson ? AsJsonLine(status) + '\n'
                                            : DescribeStatus(status, flags.describe_self_checks));
  return kAllPassed;
}

int Prune(const Flags& flags, const Signals& signals) {
  if (flags.source.IsFile())
    throw InputError("name the service with --server, or its file with --db");
  const double age = flags.days * kSecondsADay;
  v1::PruneBatchesRequest request;
  request.set_older_than_seconds(age);
  const v1::PruneBatchesResponse pruned = flags.source.server.empty()
                                              ? PruneFile(flags.source.database, age, signals.any())
                                              : Client(flags.source.endpoint(), signals.any())
                                                    .Call(&Client::Stub::PruneBatches, request);
  Print(fmt::format("Removed {} with {}.\n", Counted(pruned.batches(), "batch", "batches"),
                    Counted(pruned.kernels())));
  if (signals.any().stop_requested()) throw ServiceError("stopped while pruning");
  return kAllPassed;
}

int BackUp(const Flags& flags, const Signals& /*signals*/) {
  if (std::error_code absent; !std::filesystem::exists(flags.output, absent))
    RequireNoDatabase("the copy", flags.output);
  store::Database(flags.source.database, store::Database::ReadOnly()).BackUp(flags.output);
  Print("Wrote " + Printable(flags.output) + ".\n");
  return kAllPassed;
}

int MakeToken(const Flags& flags, const Signals& /*signals*/) {
  RequireNoDatabase("--tokens", flags.coordinator.tokens);
  if (IsSameOutput(flags.coordinator.tokens, std::string(kStandardOutput)))
    throw InputError("the token itself would land in the file of hashes; print it to another file");
  // A shell makes the file of `> name.token` with the umask, which usually lets everyone read it.
  if (struct stat output{}; fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode))
    fchmod(STDOUT_FILENO, output.st_mode & S_IRWXU);
  Print(coordinator::AddToken(flags.coordinator.tokens, flags.id, flags.roles, flags.token_limits) +
        '\n');
  return kAllPassed;
}

}  // namespace assay::cli
