// assay doctor: tries all that a worker needs, and says what to put right.
#include <spdlog/spdlog.h>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/text.h"
#include "cli/commands/doctor_kernels.h"
#include "cli/files/output_file.h"
#include "cli/flags/commands.h"
#include "cli/text/descriptions.h"
#include "gpu_worker/daemon/coordinator_link.h"
#include "gpu_worker/daemon/station.h"
#include "verdict/policy.h"

namespace assay::cli {
namespace {

constexpr const char* kAllowNamespaces =
    "Allow user namespaces: in Docker with a seccomp profile that permits `unshare`, and on Ubuntu "
    "24.04 with an AppArmor profile that grants `userns` to the worker's Python.";

void Say(const char* mark, const std::string& what, const std::string& remedy = "") {
  std::string text;
  for (const std::string& line : LastLines(fmt::format("{}\n{}", what, remedy)))
    text += fmt::format("{:8}{}\n", std::exchange(mark, ""), line);
  Print(text);
}

struct Checkup {
  void Bad(const std::string& what, const std::string& remedy) {
    Say("FAILED", what, remedy);
    sound = false;
  }

  bool sound = true;
};

// A card's compute mode comes with a remedy of its own.
std::string RemedyFor(const std::string& trouble, const std::string& usual) {
  return trouble.find("compute mode") == std::string::npos ? usual : "";
}

void TryCoordinator(Checkup& checkup, const Endpoint& server, const std::stop_token& stop) {
  worker::CoordinatorLink link(server);
  try {
    v1::HeartbeatResponse response;
    const grpc::Status status = link.Heartbeat({}, response, stop);
    if (status.ok())
      return Say("ok", "The coordinator at " + server.address + " accepts this worker");
    checkup.Bad(
        "The coordinator at " + server.address + " does not answer: " + status.error_message(),
        "Please " + Connection(server).Advice() + ".");
  } catch (const InputError& error) {
    checkup.Bad(
        std::string("Refused: ") + error.what(),
        "Make a token with `assay token NAME --roles work --tokens FILE` on the coordinator.");
  }
}

void TryKernel(Checkup& checkup, worker::Station& station, const std::string& name,
               const std::string& candidate, v1::Outcome wanted, const char* remedy,
               const std::stop_token& stop) {
  v1::Job job;
  job.mutable_pair()->set_id(name);
  job.mutable_pair()->set_reference(kDoublingTask);
  job.mutable_pair()->set_candidate(candidate);
  job.mutable_settings()->set_seed(0);
  v1::Verdict verdict = station.Audit(job, stop);
  ApplyPolicy({}, verdict);
  // A kernel that cannot run fails too, but not for its values.
  if (verdict.outcome() == wanted && !verdict.has_halt())
    return Say("ok", fmt::format("{}: {} in {:.1f} s", name, ShortName(wanted), verdict.seconds()));
  checkup.Bad(fmt::format("{}: {}, where {} was due\n{}\n{}", name, ShortName(verdict.outcome()),
                          ShortName(wanted), verdict.reason(),
                          fmt::join(LastLines(verdict.halt().last_output(), 4), "\n")),
              remedy);
}

void TryDevice(Checkup& checkup, worker::Runner& runner, const worker::Device& device,
               const std::stop_token& stop) {
  worker::Station station(runner, device, /*spares=*/0, stop);
  const v1::Device abilities = station.Describe();
  if (!abilities.trouble().empty()) {
    return checkup.Bad(
        DescribeAbilities(abilities) + " fails its self-test: " + abilities.trouble(),
        RemedyFor(abilities.trouble(),
                  "See whether another program holds it, and whether `dmesg` has Xid errors. ") +
            "CUDA_VISIBLE_DEVICES can leave it out.");
  }
  Say("ok", "Device: " + DescribeAbilities(abilities));
  const char* for_triton =
      "Triton needs a C compiler and Python's headers, in /usr or the Python's own folder.";
  TryKernel(checkup, station, "A right Triton kernel",
            fmt::format("FACTOR = 2{}", kScalingInTriton), v1::OUTCOME_PASS, for_triton, stop);
  TryKernel(checkup, station, "A wrong Triton kernel",
            fmt::format("FACTOR = 3{}", kScalingInTriton), v1::OUTCOME_FAIL, for_triton, stop);
  if (abilities.cuda_compiler()) {
    TryKernel(checkup, station, "A right CUDA kernel", kDoublingInCuda, v1::OUTCOME_PASS,
              "CUDA source needs g++, ninja, and an nvcc of PyTorch's major CUDA version.", stop);
  } else if (device.card.empty()) {
    Say("note", "No GPU is in use, so Triton is interpreted and CUDA source is inconclusive.",
        "For a GPU, `nvidia-smi` must work here; in Docker, add `--gpus all`.");
  } else {
    Say("note", "There is no nvcc, so CUDA source is inconclusive.",
        "Install the CUDA toolkit, or set CUDA_HOME.");
  }
}

void TryScratchRoom(const worker::Runner& runner) {
  const std::string folder = runner.folder().parent_path();
  const uintmax_t free_bytes = std::filesystem::space(runner.folder()).available;
  const std::string room =
      fmt::format("{} has {} GiB free for jobs' files", folder, free_bytes >> 30);
  if (free_bytes >= 2 * static_cast<uintmax_t>(sandbox::Limits().scratch_bytes))
    return Say("ok", room);
  Say("note", room + ", which one job could fill.", "Set TMPDIR to a larger local disk.");
}

void TryMachine(Checkup& checkup, const worker::Options& options, const std::stop_token& stop) {
  std::optional<worker::Runner> runner;
  try {
    runner.emplace(options, stop);
  } catch (const worker::NoSandbox& error) {
    return checkup.Bad(
        error.what(),
        RemedyFor(error.what(),
                  std::string(kAllowNamespaces) +
                      " Or run Linux 5.19 or later, with `landlock` among its security modules."));
  } catch (const std::runtime_error& error) {
    return checkup.Bad(
        error.what(),
        "A worker needs the Python that it was built for (--python), a TMPDIR that it "
        "can write, and for --device cuda a driver that `nvidia-smi` finds.");
  }
  Say("ok", DescribeEnvironment(runner->environment()));
  if (!runner->passed_over().empty())
    Say("note", "The strongest sandbox is not in use:" + runner->passed_over(), kAllowNamespaces);
  if (!runner->why_no_cards().empty()) {
    checkup.Bad(
        "There are GPUs, but they cannot be used:" + runner->why_no_cards(),
        RemedyFor(runner->why_no_cards(),
                  "The driver must be new enough for PyTorch's CUDA, and this user must be able to "
                  "open /dev/nvidia*."));
  }
  TryScratchRoom(*runner);
  for (const worker::Device& device : runner->devices()) TryDevice(checkup, *runner, device, stop);
}

}  // namespace

int Doctor(const Flags& flags, const Signals& signals) {
  spdlog::set_level(spdlog::level::off);
  Checkup checkup;
  if (!flags.source.server.empty()) TryCoordinator(checkup, flags.source.endpoint(), signals.any());
  TryMachine(checkup, flags.worker, signals.any());
  Print(checkup.sound ? "\nThis machine can be a worker.\n"
                      : "\nPut right what failed, and run this again.\n");
  return checkup.sound ? kAllPassed : kNotAllPassed;
}

}  // namespace assay::cli
