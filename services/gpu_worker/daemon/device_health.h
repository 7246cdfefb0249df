// Takes a device out of service while it fails its self-test.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>

#include "assay/v1/verdict.pb.h"

namespace assay::worker {

// Thread-safe. One self-test runs at a time, and whatever it throws is passed on.
class DeviceHealth {
 public:
  // Returns what is wrong, or nothing.
  using SelfTest = std::function<std::string()>;
  // In seconds, from any start.
  using Clock = std::function<double()>;

  // `trouble` is the result of a test that has just run.
  DeviceHealth(SelfTest self_test, Clock clock, const std::string& trouble);

  // Tests the device first if that is due: rarely while it passes, and often while it fails.
  // During another's test the last result stands, or each crash would idle every free slot.
  bool IsInService();

  // Tests the device after a crash or the like, or if the last test is not recent. If it fails, the
  // verdict becomes an error.
  void Vouch(v1::Verdict& verdict);

  // From the last test. Never waits for one.
  [[nodiscard]] std::string trouble() const;

 private:
  void Test();

  const SelfTest self_test_;
  const Clock clock_;
  std::mutex testing_;
  std::atomic<double> tested_at_;
  mutable std::mutex mutex_;
  std::string trouble_;
};

}  // namespace assay::worker
