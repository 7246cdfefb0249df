// How a worker is set up.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu_worker/daemon/runner/self_check.h"
#include "gpu_worker/sandbox/confinement/spec.h"

namespace assay::worker {

enum class DeviceChoice { kAuto, kCpu, kCuda };

struct Options {
  DeviceChoice device = DeviceChoice::kAuto;
  // Slots a device. 0 chooses by the machine's cores and the card's memory.
  int jobs = 0;
  // How many devices the CPU is divided into, where no card is used.
  int cpu_devices = 1;
  // Empty chooses as FindInstallation does.
  std::string python;
  // More folders that jobs may read, and import from.
  std::vector<std::string> libraries;
  // Absent takes the strongest that works.
  std::optional<sandbox::Level> sandbox;
  // May be empty.
  SelfCheck::Maker self_check;
  // HOST:PORT for /metrics, /healthz and /readyz, or empty.
  std::string http;
  // It serves one command, so it gives up where a daemon would wait for a disk or a card.
  bool is_private = false;
};

}  // namespace assay::worker
