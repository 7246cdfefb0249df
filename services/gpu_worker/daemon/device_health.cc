#include "gpu_worker/daemon/device_health.h"

#include <algorithm>

#include "base/text.h"
#include "gpu_worker/daemon/job/host_blame.h"

namespace assay::worker {
namespace {

constexpr double kSecondsBetweenTests = 600;
constexpr double kSecondsBetweenFailingTests = 10;
constexpr double kSecondsThatATestVouches = 60;
constexpr size_t kTroubleWidth = 400;

bool CouldBeTheDevices(const v1::Verdict& verdict) {
  const v1::Halt::Stage stage = verdict.halt().stage();
  if (verdict.has_halt() && stage != v1::Halt::STAGE_PARSE && stage != v1::Halt::STAGE_CALL)
    return true;
  return std::any_of(verdict.checks().begin(), verdict.checks().end(), [](const v1::Check& check) {
    return std::any_of(check.findings().begin(), check.findings().end(), [](const auto& finding) {
      return finding.kind() == v1::Finding::KIND_CRASH ||
             finding.kind() == v1::Finding::KIND_TIMEOUT;
    });
  });
}

}  // namespace

DeviceHealth::DeviceHealth(SelfTest self_test, Clock clock, const std::string& trouble)
    : self_test_(std::move(self_test)),
      clock_(std::move(clock)),
      tested_at_(clock_()),
      trouble_(Clipped(trouble, kTroubleWidth)) {}

void DeviceHealth::Test() {
  const double started = clock_();
  const std::string found = Clipped(self_test_(), kTroubleWidth);
  tested_at_ = started;
  const std::lock_guard lock(mutex_);
  trouble_ = found;
}

bool DeviceHealth::IsInService() {
  const std::unique_lock lock(testing_, std::try_to_lock);
  const double interval = trouble().empty() ? kSecondsBetweenTests : kSecondsBetweenFailingTests;
  if (lock && clock_() - tested_at_ >= interval) Test();
  return trouble().empty();
}

void DeviceHealth::Vouch(v1::Verdict& verdict) {
  // Any other verdict makes do with a recent test, or each would cost one.
  const double recent = clock_() - (CouldBeTheDevices(verdict) ? 0 : kSecondsThatATestVouches);
  if (trouble().empty() && tested_at_ <= recent) {
    const std::lock_guard lock(testing_);
    if (trouble().empty() && tested_at_ <= recent) Test();
  }
  const std::string found = trouble();
  if (!found.empty()) DiscardEvidence(verdict, "the device failed its self-test: " + found);
}

std::string DeviceHealth::trouble() const {
  const std::lock_guard lock(mutex_);
  return trouble_;
}

}  // namespace assay::worker
