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

// Another way in than gRPC. It is open until it is destroyed.
class Door {
 public:
  struct Inside {
    const Options options;
    Access& access;
    // In Prometheus's text format.
    std::function<std::string()> metrics;
    std::function<v1::GetStatusResponse()> status;
  };
  using Opener = std::function<std::unique_ptr<Door>(const Inside&)>;

  virtual ~Door() = default;
};

// Is shown the workers about once a second, on one thread.
using FleetWatcher = std::function<void(const std::vector<v1::WorkerStatus>&)>;
using FleetWatcherMaker = std::function<FleetWatcher(store::Database&, metrics::Registry&)>;

// What the rooms above add to a coordinator. Either may be empty.
struct Extensions {
  Door::Opener open_door;
  FleetWatcherMaker watch_fleet;
};

// Serves from construction to destruction.
class Coordinator {
 public:
  // Throws InputError if the database or an address cannot be used.
  explicit Coordinator(const Options& options, const Extensions& extensions = {});
  ~Coordinator();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace assay::coordinator
