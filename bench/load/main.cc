// assay_load: its flags, and its exit statuses.
#include <CLI/CLI.hpp>
#include <iostream>

#include "base/bounds.h"
#include "base/errors.h"
#include "load/benchmarks.h"
#include "load/simulated_fleet.h"

namespace assay::load {
namespace {

// Returns whether any flood left enough of the rate.
bool MeasureRates(const std::vector<int>& sizes, Run run, const Originals& originals) {
  if (run.batches > std::ranges::min(sizes))
    throw InputError("there are more batches than kernels");
  if (!run.database.empty() && (sizes.size() > 1 || run.flood > 0))
    throw InputError("--db takes only one run");
  std::cout << run.workers
            << " workers. Times are milliseconds a kernel; CPU and memory are the coordinator's.\n"
            << kRateHeading;
  constexpr double kLeastShareLeft = 0.8;
  bool enough = true;
  for (const int kernels : sizes) {
    run.kernels = kernels;
    Run calm = run;
    calm.flood = 0;
    const double rate = MeasureRate(calm, originals);
    if (run.flood == 0) continue;
    const double left = MeasureRate(run, originals) / rate;
    std::cout << "           It left " << std::lround(100 * left) << "% of the rate.\n";
    enough &= left > kLeastShareLeft;
  }
  return enough;
}

int Main(int argc, char** argv) {
  CLI::App app("Drives a real coordinator with simulated workers. Its database goes in TMPDIR.",
               "assay_load");
  app.require_subcommand(0, 1)->fallthrough();
  std::string like;
  app.add_option("--like", like, "Vary the verdicts of this database's newest batch");
  const CLI::Range a_batch(int64_t{1}, kMaxBatchPairs);
  std::vector<int> sizes{10'000, 100'000};
  Run run;
  app.option_defaults()->always_capture_default();
  app.add_option("--kernels", sizes, "A run for each, on a new coordinator")->check(a_batch);
  app.add_option("--workers", run.workers)->check(CLI::Range(1, 1000));
  app.add_flag("!--no-kept-judges", run.keep_judges, "No worker asks for more of its last task");
  app.add_option("--batches", run.batches, "Labelled run=load and step=0, 1, ...")->check(a_batch);
  app.add_option("--flood", run.flood, "Repeat each run beside so many HTTP connections")
      ->check(CLI::Range(0, 20'000));
  app.add_option("--db", run.database, "Keep the database here")->check(CLI::NonexistentPath);

  CLI::App& step = *app.add_subcommand("step", "Time a step behind another token's queue");
  int queued = 100'000;
  double job_seconds = 1;
  step.add_option("--queued", queued)->check(CLI::Range(int64_t{1000}, kMaxBatchPairs));
  step.add_option("--job-seconds", job_seconds)->check(CLI::Range(0.1, 30.0));

  CLI::App& faults = *app.add_subcommand("kills", "Kill processes at random, and fill the disk");
  int kills = 1000;
  uint64_t seed = 1;
  faults.add_option("--kills", kills)->check(CLI::Range(1, 10'000));
  faults.add_option("--seed", seed);

  // The workers that `kills` starts. The empty group keeps it out of the help.
  CLI::App& worker = *app.add_subcommand("worker")->group("");
  FleetOptions fleet{.workers = 4, .job_seconds = 0.002, .tell = [](const std::string& word) {
                       std::cout << "told " + word + '\n' << std::flush;
                     }};
  worker.add_option("address", fleet.server.address)->required();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const Originals originals = OriginalsIn(like);
  if (step.parsed()) {
    MeasureStep(queued, job_seconds, originals);
  } else if (faults.parsed()) {
    SurviveKills(kills, seed, originals);
  } else if (worker.parsed()) {
    RunFleet({}, fleet, originals);
  } else {
    return MeasureRates(sizes, run, originals) ? 0 : 1;
  }
  return 0;
}

}  // namespace
}  // namespace assay::load

int main(int argc, char** argv) try {
  return assay::load::Main(argc, argv);
} catch (const std::exception& error) {
  std::cerr << "assay_load: " << error.what() << '\n';
  return dynamic_cast<const assay::InputError*>(&error) != nullptr ? 2 : 3;
}
