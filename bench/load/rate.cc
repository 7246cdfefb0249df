#include <spdlog/fmt/fmt.h>

#include <iostream>
#include <thread>

#include "gpu_worker/sandbox/host/scratch.h"
#include "load/benchmarks.h"
#include "load/flood.h"
#include "load/process.h"
#include "load/simulated_fleet.h"
#include "load/user.h"
#include "store/database.h"

namespace assay::load {
namespace {

// Follows the batches as their user would.
class Follower {
 public:
  explicit Follower(int kernels) : a_tenth_(std::max(kernels / 10, 1)) {}

  void Follow(User& user, const std::string& batch_id, int kernels) {
    const Clock::time_point started = Clock::now();
    std::vector<int> times_seen(kernels);
    user.Read(batch_id, 0, /*wait=*/true, [&](const v1::StreamResultsResponse& message) {
      if (message.verdict().attempts() == 1) ++times_seen.at(message.position());
      bytes_ += static_cast<double>(message.verdict().ByteSizeLong());
      if (++seen_ % a_tenth_ != 0) return;
      const double now = seconds_ + SecondsSince(started);
      slowest_ = std::min(slowest_, a_tenth_ / (now - std::exchange(tenth_started_, now)));
    });
    seconds_ += SecondsSince(started);
    if (std::ranges::count(times_seen, 1) != kernels)
      throw ServiceError("a verdict was lost or doubled, or its job had to be run again");
  }

  [[nodiscard]] double seconds() const { return seconds_; }
  // The rate in the slowest tenth of the verdicts.
  [[nodiscard]] double slowest() const { return slowest_; }
  [[nodiscard]] double bytes() const { return bytes_; }

 private:
  int a_tenth_;
  int seen_ = 0;
  double seconds_ = 0;
  double tenth_started_ = 0;
  double slowest_ = HUGE_VAL;
  double bytes_ = 0;
};

// With the indexes and the free pages.
double BytesBesideSources(const std::string& path) {
  store::Database database(path, store::Database::ReadOnly());
  const int64_t sources =
      database.Numbers("SELECT pgsize FROM dbstat WHERE name = 'sources' AND aggregate = 1").at(0);
  return static_cast<double>(std::filesystem::file_size(path) - sources);
}

}  // namespace

double MeasureRate(const Run& run, const Originals& originals) {
  const sandbox::Scratch folder;
  const std::string database = run.database.empty() ? folder.path() / "db" : run.database.c_str();
  Process coordinator({"assay", "coordinator", "--db", database, "--listen", "127.0.0.1:0",
                       "--http", "127.0.0.1:0"},
                      folder.path() / "log");
  const Endpoint server{coordinator.AwaitWordAfter("listening on")};
  std::jthread fleet(
      RunFleet,
      FleetOptions{.server = server, .workers = run.workers, .keep_judges = run.keep_judges},
      std::cref(originals));
  std::optional<Flood> flood;
  if (run.flood > 0)
    flood.emplace(std::stoi(coordinator.AwaitWordAfter("dashboard on http://127.0.0.1:")),
                  run.flood);
  User user(server);
  Follower follower(run.kernels);
  double submitting = 0;
  double cpu = 0;
  for (int64_t batch = 0; batch < run.batches; ++batch) {
    const auto kernels = static_cast<int>(run.kernels * (batch + 1) / run.batches -
                                          run.kernels * batch / run.batches);
    v1::SubmitBatchRequest::Header header;
    header.set_key(std::to_string(batch));
    auto& labels = *header.mutable_settings()->mutable_labels();
    labels["run"] = "load";
    labels["step"] = header.key();
    const Clock::time_point started = Clock::now();
    const std::string batch_id = user.Submit(header, originals, kernels);
    submitting += SecondsSince(started);
    cpu -= coordinator.CpuSeconds();
    follower.Follow(user, batch_id, kernels);
    cpu += coordinator.CpuSeconds();
  }
  const double megabytes = coordinator.PeakMegabytes();
  const std::string flooded = flood ? "           " + flood->End() + '\n' : "";
  fleet = {};
  coordinator.Stop();
  const double a_kernel = 1e3 / run.kernels;
  std::cout << fmt::format("{:9}{:12.0f}{:15.0f}{:11.3f}{:9.3f}{:12.3f}{:9.0f}{:11.0f}{:10.0f}\n",
                           run.kernels, run.kernels / follower.seconds(), follower.slowest(),
                           follower.seconds() * a_kernel, cpu * a_kernel, submitting * a_kernel,
                           megabytes, follower.bytes() / run.kernels,
                           BytesBesideSources(database) / run.kernels)
            << flooded << std::flush;
  return run.kernels / follower.seconds();
}

}  // namespace assay::load
