// The coordinator: the queue and its verdicts, served over gRPC.
#pragma once

#include <functional>
#include <memory>

#include "assay/v1/audit_service.pb.h"
#include "coordinator/access/access.h"
#include "coordinator/access/options.h"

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

// Serves from construction to destruction.
class Coordinator {
 public:
  // Throws InputError if the database or an address cannot be used.
  explicit Coordinator(const Options& options, const Door::Opener& open_door = {});
  ~Coordinator();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace assay::coordinator
