// assay_load: how many verdicts a second a coordinator stores, and in how much memory.
#include <grpcpp/channel.h>
#include <spdlog/fmt/fmt.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "assay/v1/audit_service.grpc.pb.h"
#include "base/bounds.h"
#include "base/errors.h"
#include "base/network/transport.h"
#include "load/coordinator_process.h"
#include "load/simulated_fleet.h"

namespace assay::load {
namespace {

using Clock = std::chrono::steady_clock;

// Sizes as in real batches, where several candidates share a task.
constexpr size_t kTaskBytes = 1500;
constexpr size_t kCandidateBytes = 4000;
constexpr int kCandidatesATask = 8;
constexpr int kPairsAChunk = 200;
constexpr int kParts = 10;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

void Require(const grpc::Status& status) {
  if (!status.ok()) throw ServiceError(status.error_message());
}

std::string SubmitKernels(v1::AuditService::Stub& stub, int kernels) {
  grpc::ClientContext context;
  v1::SubmitBatchResponse response;
  const auto writer = stub.SubmitBatch(&context, &response);
  v1::SubmitBatchRequest part;
  part.mutable_header();
  writer->Write(part);
  for (int kernel = 0; kernel < kernels;) {
    part.Clear();
    for (int i = 0; i < kPairsAChunk && kernel < kernels; ++i, ++kernel) {
      v1::Pair& pair = *part.mutable_chunk()->add_pairs();
      pair.set_id(std::to_string(kernel));
      pair.set_reference(fmt::format("{:#<{}}", kernel / kCandidatesATask, kTaskBytes));
      pair.set_candidate(fmt::format("{:#<{}}", kernel, kCandidateBytes));
    }
    writer->Write(part);
  }
  part.mutable_end();
  writer->Write(part);
  writer->WritesDone();
  Require(writer->Finish());
  return response.batch_id();
}

// Streams every verdict as a user would. Returns the rate in the slowest tenth of them.
double FollowVerdicts(v1::AuditService::Stub& stub, const std::string& batch_id, int kernels) {
  grpc::ClientContext context;
  v1::StreamResultsRequest request;
  request.set_batch_id(batch_id);
  request.set_wait(true);
  const auto reader = stub.StreamResults(&context, request);
  const int a_part = kernels / kParts;
  std::vector<int> times_seen(kernels);
  double slowest = HUGE_VAL;
  int seen = 0;
  Clock::time_point part_started = Clock::now();
  for (v1::StreamResultsResponse message; reader->Read(&message);) {
    if (!message.has_verdict()) continue;
    if (message.verdict().attempts() != 1) throw ServiceError("a job had to be run again");
    ++times_seen.at(message.position());
    if (++seen % a_part == 0)
      slowest = std::min(slowest, a_part / SecondsSince(std::exchange(part_started, Clock::now())));
  }
  Require(reader->Finish());
  if (std::count(times_seen.begin(), times_seen.end(), 1) != kernels)
    throw ServiceError("a verdict was lost or doubled");
  return slowest;
}

void Measure(int kernels, int workers) {
  const CoordinatorProcess coordinator;
  const Connection connection({coordinator.address()});
  const auto stub = v1::AuditService::NewStub(connection.channel());
  Clock::time_point started = Clock::now();
  const std::string batch_id = SubmitKernels(*stub, kernels);
  const double submitting = SecondsSince(std::exchange(started, Clock::now()));

  const double cpu_before = coordinator.CpuSeconds();
  const std::vector<std::jthread> fleet = StartWorkers(coordinator.address(), workers);
  const double slowest = FollowVerdicts(*stub, batch_id, kernels);
  const double judging = SecondsSince(started);
  const double a_kernel = 1e3 / kernels;
  std::cout << fmt::format("{:9}{:12.0f}{:15.0f}{:11.3f}{:9.3f}{:12.3f}{:9.0f}", kernels,
                           kernels / judging, slowest, judging * a_kernel,
                           (coordinator.CpuSeconds() - cpu_before) * a_kernel,
                           submitting * a_kernel, coordinator.PeakMegabytes())
            << '\n'
            << std::flush;
}

}  // namespace
}  // namespace assay::load

int main(int argc, char** argv) {
  CLI::App app("Drives a real coordinator with simulated workers. Its database goes in TMPDIR.",
               "assay_load");
  std::vector<int> sizes{10'000, 100'000};
  int workers = 200;
  app.add_option("--kernels", sizes, "A run for each, on a new coordinator")
      ->check(CLI::Range(int64_t{assay::load::kParts}, assay::kMaxBatchPairs))
      ->capture_default_str();
  app.add_option("--workers", workers)->check(CLI::Range(1, 1000))->capture_default_str();
  try {
    app.parse(argc, argv);
    std::cout
        << workers
        << " workers. Times are milliseconds a kernel; CPU and memory are the coordinator's.\n"
        << "  Kernels  Verdicts/s  Slowest tenth  Wall time      CPU  Submitting  Peak MB\n";
    for (const int kernels : sizes) assay::load::Measure(kernels, workers);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << "assay_load: " << error.what() << '\n';
    return 3;
  }
}
