// A real `assay coordinator` on a new database, and what it has used.
#pragma once

#include <sys/types.h>

#include <string>

#include "gpu_worker/sandbox/host/scratch.h"

namespace assay::load {

class CoordinatorProcess {
 public:
  // Starts the `assay` that lies beside this program, and waits until it listens on loopback.
  CoordinatorProcess();
  CoordinatorProcess(const CoordinatorProcess&) = delete;
  CoordinatorProcess& operator=(const CoordinatorProcess&) = delete;
  ~CoordinatorProcess();

  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] double CpuSeconds() const;
  [[nodiscard]] double PeakMegabytes() const;

 private:
  sandbox::Scratch folder_;
  pid_t process_ = 0;
  std::string address_;
};

}  // namespace assay::load
