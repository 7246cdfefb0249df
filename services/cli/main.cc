// The assay command: its flags, and its exit statuses.
#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>

#include "cli/commands.h"
#include "common/bounds.h"
#include "common/errors.h"
#include "common/text.h"

namespace assay::cli {
namespace {

constexpr int kMostJobs = 256;
constexpr int kKilledBySignal = 128;

using Command = int (*)(const Flags&, const Signals&);

template <typename Value, typename Target>
CLI::Option* AddChoice(CLI::App& app, const char* name, Target& target,
                       const std::map<std::string, Value>& choices, const char* help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  return app
      .add_option_function<std::string>(
          name, [&target, choices](const std::string& chosen) { target = choices.at(chosen); },
          help)
      ->check(CLI::IsMember(names));
}

CLI::Option* AddServer(CLI::App& app, Flags& flags) {
  return app.add_option("--server", flags.source.server, "The coordinator's address")
      ->type_name("HOST:PORT");
}

void AddJson(CLI::App& app, Flags& flags) {
  app.add_option("--json", flags.json, "Write one line of JSON a kernel; - is standard output")
      ->type_name("FILE");
}

void AddPolicy(CLI::App& app, Flags& flags, const std::string& fallback) {
  app.add_option("--policy", flags.source.policy, "Which findings bind (default: " + fallback + ")")
      ->type_name("contract|strict|task|FILE");
}

void AddTimeout(CLI::App& app, Flags& flags, const std::string& fallback) {
  app.add_option("--timeout", flags.timeout_seconds,
                 "Bounds a candidate's loading and each of its calls (default: " + fallback + ")")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.1, kMaxTimeoutSeconds).description(""));
}

void AddBatchFlags(CLI::App& app, Flags& flags) {
  app.add_option("paths", flags.paths,
                 "JSON Lines files, or folders with a reference.py beside its candidates")
      ->required()
      ->type_name("PATH");
  AddTimeout(app, flags, "300");
  // CLI11 would read "-1" and "010" as C does.
  const auto read_seed = [&flags](const std::string& text) {
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, flags.seed.emplace());
    if (error != std::errc() || stop != end)
      throw CLI::ValidationError("--seed", text + " is not a whole number from 0 to 2^64 - 1");
  };
  app.add_option_function<std::string>("--seed", read_seed,
                                       "Repeats an earlier batch's probes (default: random)")
      ->type_name("N");
  AddPolicy(app, flags, "contract");
}

std::vector<CLI::Option*> AddWorkerFlags(
    CLI::App& app, worker::Options& options,
    const char* device_help = "auto takes every visible GPU, or else the CPU") {
  using Level = std::optional<sandbox::Level>;
  using worker::DeviceChoice;
  return {
      AddChoice<DeviceChoice>(app, "--device", options.device,
                              {{"auto", DeviceChoice::kAuto},
                               {"cpu", DeviceChoice::kCpu},
                               {"cuda", DeviceChoice::kCuda}},
                              device_help),
      app.add_option("--jobs", options.jobs,
                     "Kernels audited at once on each device (default: by cores and memory)")
          ->type_name("N")
          ->check(CLI::Range(1, kMostJobs).description("")),
      app.add_option("--python", options.python,
                     "The Python that has PyTorch and Triton (default: the build's)")
          ->type_name("PATH"),
      AddChoice<Level>(app, "--sandbox", options.sandbox,
                       {{"auto", Level()},
                        {"namespaces", sandbox::Level::kNamespaces},
                        {"landlock", sandbox::Level::kLandlock}},
                       "auto takes the strongest that works here"),
  };
}

CLI::Option* AddDatabase(CLI::App& app, Flags& flags, const char* help) {
  return app.add_option("--db", flags.source.database, help)->type_name("FILE");
}

void AddSource(CLI::App& app, Flags& flags) {
  app.add_option("source", flags.source.batch,
                 "A batch's id with --server or --db, or else a file that --json wrote")
      ->required()
      ->type_name("BATCH|FILE");
  CLI::Option* server = AddServer(app, flags);
  AddDatabase(app, flags, "Read this SQLite file, where the batch may be `latest`")
      ->excludes(server);
  AddPolicy(app, flags, "the batch's");
}

void AddKernel(CLI::App& app, Flags& flags) {
  AddSource(app, flags);
  app.add_option("id", flags.id, "The kernel's id")->required()->type_name("ID");
}

void AddReplayFlags(CLI::App& app, Flags& flags) {
  AddKernel(app, flags);
  CLI::Option* server = app.get_option("--server");
  app.add_option("--pairs", flags.paths, "For a file of verdicts: the batch that was audited")
      ->type_name("PATH")
      ->excludes(server, app.get_option("--db"));
  app.add_option("--check", flags.check, "Replay this check's finding (default: the deciding one)")
      ->type_name("ID");
  app.add_option("--probe", flags.probe, "Replay this probe's finding")->type_name("NAME");
  app.add_option("--output", flags.output,
                 "Where to save the script; - is standard output (default: replay_ID.py)")
      ->type_name("FILE");
  AddTimeout(app, flags, "the batch's, or 300 for a file");
  for (CLI::Option* option :
       AddWorkerFlags(app, flags.worker, "auto takes the kind that the verdict came from"))
    option->excludes(server);
  app.footer(
      "Exit status: 0 the fault did not show again, 1 it did, 2 bad usage or input, 3 the service "
      "failed.");
}

void Declare(CLI::App& app, Flags& flags, Command& chosen) {
  const auto add = [&](const char* name, Command command, const char* help) -> CLI::App& {
    return *app.add_subcommand(name, help)->callback([&chosen, command] { chosen = command; });
  };

  CLI::App& audit = add("audit", Audit, "Audit a batch and show its verdicts");
  AddBatchFlags(audit, flags);
  AddJson(audit, flags);
  CLI::Option* server =
      AddServer(audit, flags)->description("Use this coordinator instead of a private one");
  AddDatabase(audit, flags, "Keep the verdicts in this SQLite file")->excludes(server);
  for (CLI::Option* option : AddWorkerFlags(audit, flags.worker)) option->excludes(server);

  CLI::App& submit = add("submit", Submit, "Queue a batch; the last line of output is its id");
  AddBatchFlags(submit, flags);
  AddServer(submit, flags)->required();
  submit.add_option("--key", flags.key, "Submitting again with the same key queues nothing");

  CLI::App& results = add("results", ShowResults, "Show a batch's verdicts");
  AddSource(results, flags);
  results.add_flag("--wait", flags.wait, "Wait until every kernel has one");
  AddJson(results, flags);

  AddKernel(add("show", ShowVerdict, "Show one verdict in full"), flags);

  CLI::App& report = add("report", WriteReport, "Give a batch's rates, with confidence intervals");
  AddSource(report, flags);
  AddChoice<ReportFormat>(report, "--format", flags.format,
                          {{"text", ReportFormat::kText},
                           {"json", ReportFormat::kJson},
                           {"markdown", ReportFormat::kMarkdown}},
                          "How to write it (default: text)");
  report.footer("Exit status: 0 a report was written, 2 bad usage or input, 3 the service failed.");

  AddReplayFlags(
      add("replay", Replay, "Run a failing probe again, shrink it, and save it as a script"),
      flags);

  CLI::App& coordinator = add("coordinator", ServeCoordinator, "Keep the queue and the verdicts");
  AddDatabase(coordinator, flags, "The SQLite file, on a local disk")->required();
  flags.coordinator.listen = "127.0.0.1:7420";
  coordinator.add_option("--listen", flags.coordinator.listen, "Where to serve gRPC")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  coordinator
      .add_option("--http", flags.coordinator.http, "Where to serve /metrics (default: nowhere)")
      ->type_name("HOST:PORT");
  coordinator.add_flag("--allow-unauthenticated", flags.coordinator.allow_unauthenticated,
                       "Serve addresses other than loopback, to anyone who can reach them");
  coordinator
      .add_option("--lease", flags.coordinator.lease_seconds,
                  "How long a silent worker keeps its jobs")
      ->type_name("SECONDS")
      ->check(CLI::Range(1.0, kMaxTimeoutSeconds).description(""))
      ->capture_default_str();

  CLI::App& worker = add("worker", ServeWorker, "Audit a coordinator's jobs on this machine");
  AddServer(worker, flags)->required();
  AddWorkerFlags(worker, flags.worker);
}

int Run(int argc, char** argv, const Signals& signals) {
  CLI::App app("Kernel Assay finds out whether generated GPU kernels are right.", "assay");
  app.footer(
      "Exit status: 0 all passed, 1 something did not, 2 bad usage or input, 3 the service "
      "failed.");
  app.set_version_flag("--version", "assay " ASSAY_VERSION);
  app.require_subcommand(0, 1);
  Flags flags;
  Command command = nullptr;
  Declare(app, flags, command);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kAllPassed : kBadInput;
  }
  if (command == nullptr) {
    std::cerr << app.help();
    return kBadInput;
  }
  spdlog::set_default_logger(spdlog::stderr_color_mt("assay"));
  spdlog::cfg::load_env_levels();
  return command(flags, signals);
}

int Complain(const std::exception& error, int status) {
  std::cerr << "assay: " << Printable(error.what(), /*keep_newlines=*/true) << '\n';
  return status;
}

}  // namespace
}  // namespace assay::cli

int main(int argc, char** argv) {
  namespace cli = assay::cli;
  const cli::Signals signals;
  try {
    return cli::Run(argc, argv, signals);
  } catch (const assay::InputError& error) {
    return cli::Complain(error, cli::kBadInput);
  } catch (const std::exception& error) {
    if (signals.received() == 0) return cli::Complain(error, cli::kServiceFailed);
    std::cerr << "assay: interrupted\n";
    return cli::kKilledBySignal + signals.received();
  }
}
