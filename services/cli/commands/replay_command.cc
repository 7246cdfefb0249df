// assay replay.
#include <re2/re2.h>
#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <iostream>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/halts.h"
#include "base/text.h"
#include "base/tokens.h"
#include "cli/commands/batch_run.h"
#include "cli/export/outputs.h"
#include "cli/files/output_file.h"
#include "cli/flags/commands.h"
#include "cli/input/folders/source_file.h"
#include "cli/input/read_pairs.h"
#include "cli/text/descriptions.h"
#include "gpu_worker/daemon/runner/installation.h"
#include "verdict/views/replay_target.h"

namespace assay::cli {
namespace {

// As in assay_runner/replay/writer.py.
constexpr std::string_view kNoKernelFile = "\nKERNEL_FILE = None\n";
constexpr std::string_view kCannotShow = "#!/usr/bin/env python3\n# No script can show ";

struct Sources {
  v1::Pair pair;
  // The Python file that is the candidate, if there is one.
  std::string file;
};

Sources SourcesAmongPaths(const Flags& flags, const Signals& signals) {
  if (flags.paths.empty())
    throw InputError(
        "a file of verdicts holds no source; name the batch that was audited with --pairs");
  std::optional<v1::Pair> found;
  // The verdict gives the precision, so the files need not agree on one.
  InputOptions options = flags.input;
  options.precision = kPrecisions.front();
  const InputBatch batch = ReadPairs(flags.paths, options, flags.worker.python, signals.any());
  batch.pairs.ForEach([&](const v1::Pair& pair) {
    if (pair.id() == flags.id) found = pair;
  });
  if (!found) {
    throw InputError(
        fmt::format("there is no pair {:?} in {}", flags.id, fmt::join(flags.paths, ", ")));
  }
  const std::string file = std::filesystem::absolute(batch.places.at(flags.id));
  const bool is_it = file.ends_with(".py") && IsUtf8(file) &&
                     std::filesystem::is_regular_file(file) &&
                     ReadSource(file) == found->candidate();
  return {*found, is_it ? file : ""};
}

// A hang shows as well in a wait that is longer than all the rest of its audit took. The client's
// _functions/replay.py does the same.
std::optional<double> PatienceForHang(const v1::Verdict& stored, const ReplayTarget& target,
                                      const v1::Pair& pair) {
  constexpr double kLeastSeconds = 10;
  static const RE2 timed_out(R"(timed out: no answer within (\S+) s)");
  const std::string& seen =
      target.finding != nullptr ? target.finding->message() : stored.halt().message();
  double waited = 0;
  if (!RE2::FullMatch(seen, timed_out, &waited) || !stored.has_stages()) return std::nullopt;
  // Nothing is known of how long an edited one takes to build.
  if (target.finding == nullptr && Digest(pair.candidate()) != stored.candidate_sha256())
    return std::nullopt;
  const v1::Stages& stages = stored.stages();
  const double rest = stages.compile() + stages.candidate() + 4 * stages.reference() - waited;
  return std::min(waited, std::ceil(kLeastSeconds + std::max(rest, 0.0)));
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
std::string SaveScript(std::string script, const std::string& kernel_file, const std::string& path,
                       const Flags& flags, const std::stop_token& stop) {
  if (script.empty() || script.starts_with(kCannotShow)) {
    const size_t start = std::min(script.size(), kCannotShow.size());
    return fmt::format("No script was saved, since none can show {} Run this again after a fix.\n",
                       Printable(script.substr(start, script.find('\n', start) - start)));
  }
  // It comes before any submitted text.
  if (const size_t at = script.find(kNoKernelFile);
      !kernel_file.empty() && at < script.find("\nTASK = "))
    script.replace(at, kNoKernelFile.size(), fmt::format("\nKERNEL_FILE = {:?}\n", kernel_file));
  WriteOutput(
      path, [&](const Sink& sink) { sink(script); }, stop,
      flags.output.empty() ? IfExists::kFail : IfExists::kReplace);
  return fmt::format("{}. It runs the submitted code without a sandbox.\n",
                     IsStandardOutput(path) ? "The script is on standard output"
                                            : "The script is saved as " + Printable(path));
}

}  // namespace

int Replay(const Flags& flags, const Signals& signals) {
  v1::GetKernelResponse kernel =
      Source(Chosen(flags, signals.any()), {.seed = true}, signals.any()).Kernel(flags.id);
  if (!kernel.has_verdict()) throw InputError(fmt::format("{:?} has no verdict yet", flags.id));
  const v1::Verdict& stored = kernel.verdict();
  const ReplayTarget target = ChooseReplay(stored, flags.check, flags.probe);
  const auto [pair, kernel_file] = kernel.has_pair() && flags.paths.empty()
                                       ? Sources{kernel.pair(), ""}
                                       : SourcesAmongPaths(flags, signals);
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
  if (const auto patience = PatienceForHang(stored, target, pair);
      patience && flags.timeout_seconds == 0) {
    settings.set_timeout_seconds(*patience);
    tell(fmt::format("\nThis time each call gets {:g} s; --timeout gives it more.\n", *patience));
  }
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
  tell(SaveScript(again.counterexample().script(), kernel_file, path, flags, signals.any()));
  return kNotAllPassed;
}

}  // namespace assay::cli
