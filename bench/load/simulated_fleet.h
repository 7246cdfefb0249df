// Workers that speak the real protocol, each on its own connection, and audit nothing.
#pragma once

#include <functional>
#include <stop_token>

#include "base/network/transport.h"
#include "load/originals.h"

namespace assay::load {

struct FleetOptions {
  Endpoint server;
  int workers = 1;
  // How long each holds a job.
  double job_seconds = 0;
  // As real workers do, so that each asks for more of its last job's task.
  bool keep_judges = true;
  // If set, each verdict's first note is its lease. It is given that once the report has been
  // acknowledged, and kNoRoom when a call was refused for a full disk.
  std::function<void(const std::string&)> tell;
};

inline constexpr const char* kNoRoom = "no-room";

// They share this thread until the stop, so that they take little from the coordinator. As real
// ones do, they wait for a coordinator that is away, and repeat a report until it is answered.
void RunFleet(const std::stop_token& stop, const FleetOptions& options, const Originals& originals);

}  // namespace assay::load
