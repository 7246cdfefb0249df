// The coordinator: the queue and its verdicts, served over gRPC.
#pragma once

#include <functional>
#include <memory>

#include "assay/v1/audit_service.pb.h"
#include "coordinator/access/access.h"
#include "coordinator/access/options.h"

namespace assay::metrics {
class Registry;
}
namespace assay::store {
class Database;
}

namespace assay::coordinator {

// A server, which runs for as long as this is held.
using Running = std::shared_ptr<void>;

// What another way in than gRPC is given.
struct Inside {
  const Options options;
  Access& access;
  // In Prometheus's text format.
  std::function<std::string()> metrics;
  std::function<v1::GetStatusResponse()> status;
  // A batch of one pair, under the rules of AuditService.SubmitBatch. Throws as Submission does.
  std::function<void(const Caller&, const v1::SubmitBatchRequest::Header&, const v1::Pair&)> submit;
  // Whoever's batch it is. Returns how many pairs it cancelled.
  std::function<int64_t(const std::string& batch_id)> cancel;
};

// Is shown the workers about once a second, on one thread.
using FleetWatcher = std::function<void(const std::vector<v1::WorkerStatus>&)>;
using FleetWatcherMaker = std::function<FleetWatcher(store::Database&, metrics::Registry&)>;

// What the rooms above add to a coordinator. Either may be empty.
struct Extensions {
  std::function<Running(const Inside&)> open_door;
  FleetWatcherMaker watch_fleet;
};

// Throws InputError if the database or an address cannot be used.
Running Start(const Options& options, const Extensions& extensions = {});

}  // namespace assay::coordinator
