#include "load/simulated_fleet.h"

#include <grpcpp/channel.h>
#include <spdlog/fmt/fmt.h>

#include "assay/v1/worker_service.grpc.pb.h"
#include "base/network/transport.h"
#include "base/pause.h"
#include "verdict/check_titles.h"

namespace assay::load {
namespace {

// As in real audits, two kernels in three fail, with about this many findings.
constexpr int kFindings = 18;

void AddFinding(v1::Check& check, int number) {
  v1::Finding& finding = *check.add_findings();
  finding.set_severity(v1::Finding::SEVERITY_FAIL);
  finding.set_kind(v1::Finding::KIND_VALUE);
  finding.set_message(
      "output[77, 301] is -1.23631334, expected -1.23490846 within 5.63e-05 (826 yardsticks off); "
      "53159 of 65536 elements differ, within [0..127, 0..511]");
  v1::Probe& probe = *finding.mutable_probe();
  probe.set_name(fmt::format("{}/own-draw-{}", check.id(), number));
  probe.set_seed(UINT64_MAX / 3);
  probe.add_inputs()->set_dtype("float32");
  finding.mutable_mismatch()->set_expected(-1.23490846);
  finding.mutable_mismatch()->set_got(-1.23631334);
  finding.mutable_mismatch()->set_allowed(5.63e-05);
  check.set_status(v1::Check::STATUS_FAIL);
}

// With a build, each lease looks for a stored verdict and each verdict is kept for reuse.
v1::Environment SimulatedEnvironment() {
  v1::Environment environment;
  environment.set_build("simulated");
  return environment;
}

v1::Verdict VerdictWith(int findings) {
  v1::Verdict verdict;
  *verdict.mutable_environment() = SimulatedEnvironment();
  verdict.set_device("simulated");
  verdict.set_loose_test(true);
  for (const KnownCheck& known : kKnownChecks) {
    v1::Check& check = *verdict.add_checks();
    check.set_id(std::string(known.id));
    check.set_status(v1::Check::STATUS_PASS);
    check.set_message("12 probes passed");
    check.set_probes_counted(12);
  }
  for (int i = 0; i < findings; ++i) AddFinding(*verdict.mutable_checks(i % 3), i);
  return verdict;
}

void Simulate(const std::stop_token& stop, const std::string& address, int number) {
  const Connection connection({address});
  const auto stub = v1::WorkerService::NewStub(connection.channel());
  const auto call = [&](auto method, const auto& request, auto& response) {
    grpc::ClientContext context;
    const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
    return (*stub.*method)(&context, request, &response).ok();
  };
  v1::LeaseRequest ask;
  ask.set_worker(fmt::format("simulated-{}", number));
  ask.mutable_abilities()->set_name("simulated");
  *ask.mutable_environment() = SimulatedEnvironment();
  v1::HeartbeatRequest heartbeat;
  heartbeat.set_worker(ask.worker());
  *heartbeat.add_devices() = ask.abilities();
  std::array<v1::ReportRequest, 3> reports;
  for (size_t i = 0; i < reports.size(); ++i)
    *reports.at(i).mutable_verdict() = VerdictWith(i == 0 ? 0 : kFindings);

  auto beat_due = InSeconds(0);
  for (size_t jobs = 0; !stop.stop_requested();) {
    v1::LeaseResponse leased;
    if (!call(&v1::WorkerService::Stub::Lease, ask, leased)) Pause(stop, 1);
    if (!leased.has_job()) continue;
    if (InSeconds(0) >= beat_due) {
      v1::HeartbeatResponse response;
      heartbeat.clear_leases();
      heartbeat.add_leases(leased.job().lease());
      call(&v1::WorkerService::Stub::Heartbeat, heartbeat, response);
      beat_due = InSeconds(static_cast<int>(leased.heartbeat_seconds()));
    }
    v1::ReportRequest& report = reports.at(jobs++ % reports.size());
    report.set_lease(leased.job().lease());
    v1::ReportResponse response;
    call(&v1::WorkerService::Stub::Report, report, response);
  }
}

}  // namespace

std::vector<std::jthread> StartWorkers(const std::string& address, int count) {
  std::vector<std::jthread> workers;
  workers.reserve(count);
  for (int number = 0; number < count; ++number) workers.emplace_back(Simulate, address, number);
  return workers;
}

}  // namespace assay::load
