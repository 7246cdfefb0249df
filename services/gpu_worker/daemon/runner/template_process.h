// The warm template: a Python that has imported PyTorch, from which every sandbox is forked.
#pragma once

#include <sys/types.h>

#include <optional>

#include "gpu_worker/daemon/runner/installation.h"
#include "gpu_worker/sandbox/sandbox.h"

namespace assay::worker {

class TemplateProcess {
 public:
  // Returns at once; requests wait until it is warm. What it prints is kept in `folder`.
  TemplateProcess(const Installation& installation, const std::vector<std::string>& libraries,
                  const std::filesystem::path& folder);
  TemplateProcess(const TemplateProcess&) = delete;
  TemplateProcess& operator=(const TemplateProcess&) = delete;
  ~TemplateProcess();

  sandbox::ForkClient& forks() { return *forks_; }

  // Throws ServiceError, with what it printed, if it has ended or does so in time. Thread-safe.
  void RequireAlive(double grace_seconds = 0) const;
  [[nodiscard]] bool IsAlive() const { return !watch_.WaitReadable(wire::After(0)); }

 private:
  std::filesystem::path log_;
  pid_t process_ = 0;
  std::optional<sandbox::ForkClient> forks_;
  // The template never writes to its channel, so this copy turns readable only when it ends.
  wire::Channel watch_;
};

}  // namespace assay::worker
