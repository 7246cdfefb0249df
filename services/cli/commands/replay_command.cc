// assay replay.
#include <spdlog/fmt/fmt.h>

#include <iostream>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/halts.h"
#include "base/text.h"
#include "cli/commands/batch_run.h"
#include "cli/export/outputs.h"
#include "cli/files/output_file.h"
#include "cli/flags/commands.h"
#include "cli/input/read_pairs.h"
#include "cli/text/descriptions.h"
#include "gpu_worker/daemon/runner/installation.h"
#include "verdict/views/replay_target.h"

namespace assay::cli {
namespace {

v1::Pair PairAmongPaths(const Flags& flags, const Signals& signals) {
  if (flags.paths.empty())
    throw InputError(
        "a file of verdicts holds no source; name the batch that was audited with --pairs");
  std::optional<v1::Pair> found;
  // The verdict gives the precision, so the files need not agree on one.
  InputOptions options = flags.input;
  options.precision = kPrecisions.front();
  ReadPairs(flags.paths, options, flags.worker.python, signals.any())
      .pairs.ForEach([&](const v1::Pair& pair) {
        if (pair.id() == flags.id) found = pair;
      });
  if (found) return *found;
  throw InputError(
      fmt::format("there is no pair {:?} in {}", flags.id, fmt::join(flags.paths, ", ")));
}

std::string ScriptPath(const Flags& flags) {
  std::string path = flags.output.empty() ? ScriptNameFor(flags.id) : flags.output;
  RequireWritable("the script", path, Content::kScript, flags);
  if (flags.output.empty() && exists(std::filesystem::symlink_status(path)))
    throw InputError(path +
                     " exists already; name it with --output to replace it, or name another file");
  return path;
}

// A seed gives the same probes only on the same kind of device.
Flags ServiceFor(Flags service, const v1::Verdict& stored) {
  service.source.database.clear();  // It is only read.
  if (!service.source.server.empty() || service.worker.device != worker::DeviceChoice::kAuto ||
      stored.device().empty())
    return service;
  const bool on_cpu = stored.device() == "cpu";
  if (!on_cpu && worker::VisibleCards().empty()) {
    throw ServiceError(fmt::format(
        "{:?} was audited on {}, and no NVIDIA GPU is visible here; a seed gives the same probes "
        "only on the same kind of device, but --device cpu tries the probe with other data",
        stored.id(), stored.device()));
  }
  service.worker.device = on_cpu ? worker::DeviceChoice::kCpu : worker::DeviceChoice::kCuda;
  return service;
}

v1::Verdict RunReplay(const Flags& service, const v1::Settings& settings, const v1::Pair& pair,
                      const Signals& signals) {
  v1::SubmitBatchRequest::Header header;
  *header.mutable_settings() = settings;
  RequireWithinBounds(header);
  PairSpool pairs;
  pairs.Add(pair);
  v1::Verdict verdict = OnlyVerdict(service, header, pairs, signals, "The replay");
  if (verdict.outcome() == v1::OUTCOME_ERROR)
    throw ServiceError("the replay failed: " + verdict.reason());
  return verdict;
}

std::string DifferencesBetween(const v1::Verdict& stored, const v1::Verdict& again) {
  std::string text;
  if (!stored.device().empty() && stored.device() != again.device()) {
    const bool same_kind = (stored.device() == "cpu") == (again.device() == "cpu");
    text += fmt::format("\nThe audit ran on {}; this ran on {}.{}\n",
                        DescribeDevice(stored.device()), DescribeDevice(again.device()),
                        same_kind ? "" : " On another kind of device the probe has other data.");
  }
  const std::string then = DescribeEnvironment(stored.environment());
  const std::string now = DescribeEnvironment(again.environment());
  if (!then.empty() && then != now)
    text += fmt::format("\nThe environment differs\n  then  {}\n  now   {}\n", then, now);
  return text;
}

// Returns what to tell the user.
std::string SaveScript(const std::string& script, const std::string& path, const Flags& flags,
                       const std::stop_token& stop) {
  if (script.empty())
    return "No script was saved: the case is too large for one, or shows only on a worker.\n";
  WriteOutput(path, script, stop, flags.output.empty() ? IfExists::kFail : IfExists::kReplace);
  return fmt::format("{}. It runs the submitted code without a sandbox.\n",
                     IsStandardOutput(path) ? "The script is on standard output"
                                            : "The script is saved as " + Printable(path));
}

}  // namespace

int Replay(const Flags& flags, const Signals& signals) {
  v1::GetKernelResponse kernel =
      Source(flags.source, {.seed = true}, signals.any()).Kernel(flags.id);
  if (!kernel.has_verdict()) throw InputError(fmt::format("{:?} has no verdict yet", flags.id));
  const v1::Verdict& stored = kernel.verdict();
  const ReplayTarget target = ChooseReplay(stored, flags.check, flags.probe);
  const v1::Pair pair = kernel.has_pair() ? kernel.pair() : PairAmongPaths(flags, signals);
  const std::string path = ScriptPath(flags);
  const Flags service = ServiceFor(flags, stored);

  v1::Settings settings = kernel.settings();
  *settings.mutable_replay() = target.replay;
  *settings.mutable_policy() = stored.policy();
  settings.clear_time();
  settings.clear_fail_fast();
  settings.clear_labels();
  // Someone is waiting for it, on whatever devices a private service has.
  settings.set_priority(std::max(settings.priority(), 0));
  if (flags.source.server.empty()) settings.clear_requirements();
  if (flags.timeout_seconds != 0) settings.set_timeout_seconds(flags.timeout_seconds);

  const auto tell = [piped = IsStandardOutput(path)](const std::string& text) {
    piped ? void(std::cerr << text) : Print(text);
  };
  tell("The audit of " + Printable(flags.id) + " found\n" +
       (target.finding != nullptr ? DescribeFinding(*target.finding, Detail::kBrief)
                                  : DescribeHalt(stored.halt(), Detail::kBrief)));
  const v1::Verdict again = RunReplay(service, settings, pair, signals);
  tell(DifferencesBetween(stored, again));
  if (!again.has_counterexample()) {
    if (again.halt().message() == kReplayRanToItsEnd) {
      tell("\nThe probe found no fault this time.\n");
      return kAllPassed;
    }
    tell("\nThe replay ended early, so the probe was not judged\n" +
         DescribeHalt(again.halt(), Detail::kBrief));
    return kNotAllPassed;
  }
  tell("\nThe fault showed again, on the smallest case found\n" +
       DescribeFinding(again.counterexample().finding(), Detail::kBrief) + '\n');
  tell(SaveScript(again.counterexample().script(), path, flags, signals.any()));
  return kNotAllPassed;
}

}  // namespace assay::cli
