// Tells whether the host's files that a job can read are still those that an earlier job could.
#pragma once

#include <future>
#include <mutex>
#include <thread>

#include "base/bounds.h"
#include "gpu_worker/sandbox/confinement/spec.h"

namespace assay::worker {

// Of each file's name, size and change time, folders included. A change time never goes back, so
// after any change no earlier digest comes again.
std::string DigestOfFiles(const sandbox::Paths& roots, const std::stop_token& stop = {});

// Reads the files only on request, since there are tens of thousands. Thread-safe.
class Packages {
 public:
  // See assay.v1.LeaseRequest.
  struct Reading {
    std::string digest = kUnreadPackages;
    double age_seconds = 0;
  };

  explicit Packages(sandbox::Paths roots) : roots_(std::move(roots)) {}

  // Before the first its age is infinite. While one is under way it is unread and new, so that jobs
  // run without reuse rather than wait for a slow disk.
  Reading Latest();

  // Starts a reading unless one is under way, and waits a few seconds for it.
  void ReadAgain();

 private:
  const sandbox::Paths roots_;
  std::mutex mutex_;
  std::shared_future<std::string> digest_;
  wire::Deadline started_at_;
  // What the template imported stays in its memory, whatever is installed later.
  std::string first_digest_;
  std::jthread reader_;
};

}  // namespace assay::worker
