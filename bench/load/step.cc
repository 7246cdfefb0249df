#include <spdlog/fmt/fmt.h>

#include <iostream>
#include <thread>

#include "base/errors.h"
#include "base/pause.h"
#include "base/tokens.h"
#include "gpu_worker/sandbox/host/scratch.h"
#include "load/benchmarks.h"
#include "load/process.h"
#include "load/simulated_fleet.h"
#include "load/user.h"

namespace assay::load {

void MeasureStep(int queued, double job_seconds, const Originals& originals) {
  constexpr int kSlots = 64;
  constexpr int kStepPairs = 256;
  const sandbox::Scratch folder;
  const std::string tokens = folder.path() / "tokens";
  std::map<std::string, Credentials> of;
  for (const char* name : {"fleet", "nightly", "trainer"}) {
    of[name].token =
        Process({"assay", "token", name, "--roles", "submit,read,work", "--tokens", tokens},
                folder.path() / name)
            .AwaitWordAfter("");
  }
  Process coordinator({"assay", "coordinator", "--db", folder.path() / "db", "--listen",
                       "127.0.0.1:0", "--tokens", tokens},
                      folder.path() / "log");
  const std::string address = coordinator.AwaitWordAfter("listening on");

  v1::SubmitBatchRequest::Header greedy;
  greedy.set_key("nightly");
  greedy.mutable_settings()->set_priority(100);
  User({address, of["nightly"]}).Submit(greedy, originals, queued);
  const std::jthread fleet(RunFleet, FleetOptions{{address, of["fleet"]}, kSlots, job_seconds},
                           std::cref(originals));
  // The worst moment: every slot has just taken a job.
  User trainer({address, of["trainer"]});
  while (trainer.Status().running() < kSlots) Pause({}, 0.005);
  Pause({}, job_seconds / 10);

  std::vector<double> waits;
  trainer.Read(trainer.Submit({}, originals, kStepPairs), 0, /*wait=*/true,
               [&](const auto& message) { waits.push_back(message.verdict().stages().queue()); });
  const auto [first, last] = std::ranges::minmax(waits);
  std::cout << fmt::format(
      "{} slots, jobs of {} s, and {} pairs of another token that asked for priority 100.\n"
      "Of a step of {} pairs, the first started after {:.2f} s and the last after {:.2f} s.\n",
      kSlots, job_seconds, queued, kStepPairs, first, last);
  if (first > job_seconds) throw ServiceError("the step waited longer than a job takes");
}

}  // namespace assay::load
