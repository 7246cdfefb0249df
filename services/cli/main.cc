// The assay command: its flags, and its exit statuses.
#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <iostream>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/text.h"
#include "cli/commands/diff_commands.h"
#include "cli/files/output_file.h"
#include "cli/flag_groups.h"
#include "gdn_check/gdn_check.h"

namespace assay::cli {
namespace {

constexpr double kMostDays = 36500;
constexpr const char* kEveryDevice = "auto takes every visible GPU, or else the CPU";
constexpr int kKilledBySignal = 128;

using Command = std::function<int(const Flags&, const Signals&)>;

void AddTextOrJson(CLI::App& app, Flags& flags) {
  AddChoice<ReportFormat>(app, "--format", flags.format,
                          {{"text", ReportFormat::kText}, {"json", ReportFormat::kJson}},
                          "How to write it (default: text)");
}

void AddAnyFormat(CLI::App& app, Flags& flags) {
  AddChoice<ReportFormat>(app, "--format", flags.format,
                          {{"text", ReportFormat::kText},
                           {"json", ReportFormat::kJson},
                           {"markdown", ReportFormat::kMarkdown}},
                          "How to write it (default: text)");
}

void AddDiffFlags(CLI::App& app, Flags& flags) {
  DiffOptions& options = flags.diff;
  app.add_option("sources", options.sources,
                 "OLD and NEW: files that --json wrote, or batches with --server or --db. One "
                 "batch is compared with the last before it that has the same label `system`")
      ->type_name("BATCH|FILE");
  CLI::Option* server = AddServer(app, flags);
  AddDatabase(app, flags, "Read this SQLite file, where a batch may be `latest`")->excludes(server);
  AddLabels(app, flags, "Take the newest batches with these labels for those that are not named");
  app.add_flag("--wait", flags.wait, "Wait for a batch that is not finished");
  app.add_option("--policy", flags.source.policy, "Decide both sides again (default: as stored)")
      ->type_name("contract|strict|task|FILE");
  CLI::Option* rates = app.add_flag("--rates", options.rates,
                                    "Compare rates of failure, for kernels that are sampled anew");
  app.add_option("--alpha", options.alpha, "The chance of a false alarm that --rates allows")
      ->type_name("P")
      ->check(Between(1e-9, 0.5))
      ->capture_default_str()
      ->needs(rates);
  app.add_option("--slower", options.slower_percent, "List kernels that take this much longer")
      ->type_name("PERCENT")
      ->check(Between(0, 1e6))
      ->capture_default_str()
      ->excludes(rates);
  AddAnyFormat(app, flags);
  app.footer(
      "Exit status: 0 nothing regressed, 1 something did or a side is incomplete, 2 bad usage or "
      "input, 3 the service failed.");
}

void AddListingFlags(CLI::App& app, Flags& flags) {
  CLI::Option* server = AddServer(app, flags);
  AddDatabase(app, flags, "Read this SQLite file")->excludes(server);
  AddLabels(app, flags, "Only those with this label; repeat it for each label");
  app.add_option("--limit", flags.diff.batches_listed, "At most so many")
      ->type_name("N")
      ->check(Between(1, 1e9))
      ->capture_default_str();
  AddTextOrJson(app, flags);
}

void AddReplayFlags(CLI::App& app, Flags& flags) {
  AddKernel(app, flags);
  CLI::Option* server = app.get_option("--server");
  app.add_option("--pairs", flags.paths, "For a file of verdicts: the batch that was audited")
      ->type_name("PATH")
      ->excludes(server, app.get_option("--db"));
  AddInputFlags(app, flags);
  app.add_option("--check", flags.check, "Replay this check's finding (default: the deciding one)")
      ->type_name("ID");
  app.add_option("--probe", flags.probe, "Replay this probe's finding")->type_name("NAME");
  app.add_option("--output", flags.output,
                 "Where to save the script; - is standard output (default: replay_ID.py)")
      ->type_name("FILE");
  AddTimeout(app, flags, "the batch's, or 300 for a file");
  AddDevice(app, flags, "auto takes the kind that the verdict came from")->excludes(server);
  for (CLI::Option* option : AddWorkerFlags(app, flags)) option->excludes(server);
  app.footer(
      "Exit status: 0 the fault did not show again, 1 it did, 2 bad usage or input, 3 the service "
      "failed.");
}

void AddContractFlags(CLI::App& app, Flags& flags) {
  app.add_option("task", flags.paths, "A reference's file, or a problem's folder")
      ->required()
      ->expected(1)
      ->type_name("PATH");
  app.add_flag_callback(
      "--json", [&flags] { flags.format = ReportFormat::kJson; },
      "Print it as JSON, for a line of a batch");
  AddEntryPoint(app, flags);
  AddPrecision(app, flags);
  AddTimeout(app, flags, "300");
  AddSeed(app, flags);
  CLI::Option* server = AddServer(app, flags)->description("Have one of its workers run the task");
  AddDevice(app, flags, kEveryDevice);
  for (CLI::Option* option : AddWorkerFlags(app, flags)) option->excludes(server);
  app.footer(
      "Exit status: 0 it was printed, 1 the task is at fault or cannot run here, 2 bad usage or "
      "input, 3 the service failed.");
}

void AddCoordinatorFlags(CLI::App& app, Flags& flags) {
  coordinator::Options& options = flags.coordinator;
  AddDatabase(app, flags, "The SQLite file, on a local disk")->required();
  options.listen = "127.0.0.1:7420";
  app.add_option("--listen", options.listen, "Where to serve gRPC")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  app.add_option("--http", options.http,
                 "Where to serve the dashboard and /metrics (default: nowhere)")
      ->type_name("HOST:PORT");
  app.add_option("--tls-cert", options.tls_certificate, "Serve TLS with this PEM certificate chain")
      ->type_name("FILE");
  app.add_option("--tls-key", options.tls_key, "The certificate's PEM key")->type_name("FILE");
  app.add_option("--tokens", options.tokens, "Admit only these; `assay token` writes the file")
      ->type_name("FILE");
  app.add_flag("--allow-unauthenticated", options.allow_unauthenticated,
               "Serve other users without tokens, and other machines without TLS or tokens");
  app.add_option("--lease", options.lease_seconds, "How long a silent worker keeps its jobs")
      ->type_name("SECONDS")
      ->check(Between(1, kMaxTimeoutSeconds))
      ->capture_default_str();
  app.add_option("--max-queued", options.max_queued, "Refuse batches while so many kernels wait")
      ->type_name("N")
      ->check(Between(1, 1e12))
      ->capture_default_str();
  app.add_option("--keep-days", flags.days,
                 "Prune batches this long after they finish (default: never)")
      ->type_name("DAYS")
      ->check(Between(1e-6, kMostDays));
}

// Adds a subcommand.
using Declarer =
    std::function<CLI::App&(const char* name, const Command& command, const char* help)>;

void DeclareUserCommands(const Declarer& add, Flags& flags) {
  CLI::App& audit = add("audit", Audit, "Audit a batch and show its verdicts");
  AddBatchFlags(audit, flags);
  AddJson(audit, flags);
  audit
      .add_option("--traces", flags.exports.traces, "Write SOL-ExecBench's or FlashInfer's traces")
      ->type_name("FILE");
  CLI::Option* server =
      AddServer(audit, flags)->description("Use this coordinator instead of a private one");
  AddDatabase(audit, flags, "Keep the verdicts in this SQLite file")->excludes(server);
  AddDevice(audit, flags,
            "auto takes every visible GPU, or else the CPU; with --server, any worker");
  for (CLI::Option* option : AddWorkerFlags(audit, flags)) option->excludes(server);
  for (CLI::Option* option : AddQueueFlags(audit, flags)) option->needs(server);

  AddContractFlags(add("contract", ShowContract, "Print what a task lets its candidates assume"),
                   flags);

  CLI::App& submit = add("submit", Submit, "Queue a batch; the last line of output is its id");
  AddBatchFlags(submit, flags);
  AddServer(submit, flags)->required();
  AddDevice(submit, flags, "Wait for this kind of device; auto takes any worker");
  AddQueueFlags(submit, flags);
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
                           {"markdown", ReportFormat::kMarkdown},
                           {"html", ReportFormat::kHtml}},
                          "How to write it; html is one page with every kernel (default: text)");
  report.footer(
      "Exit status: 0 a report was written, 1 it is of incomplete results, 2 bad usage or input, 3 "
      "the service failed.");

  AddReplayFlags(
      add("replay", Replay, "Run a failing probe again, shrink it, and save it as a script"),
      flags);

  AddDiffFlags(add("diff", diff::Diff, "Say what got worse between two audits"), flags);
  AddListingFlags(add("batches", diff::ShowBatches, "List batches with their labels, newest first"),
                  flags);

  CLI::App& cancel = add("cancel", Cancel, "Stop the work on a batch; its verdicts so far stay");
  cancel.add_option("batch", flags.source.batch, "The batch's id")->required()->type_name("BATCH");
  AddServer(cancel, flags)->required();
}

// The one place outside its folder that knows of it.
void WireInGdnCheck(const Declarer& add, CLI::App& worker, Flags& flags) {
  const auto watch_every = [&flags](std::optional<double> hours) {
    flags.worker.self_check = [hours](const auto& subject) {
      return gdn_check::WatchDevice(subject, hours);
    };
  };
  watch_every(0);  // A command's private worker runs no rounds of its own.
  worker.preparse_callback([watch_every](size_t /*arguments*/) { watch_every(std::nullopt); });
  worker
      .add_option_function<double>(
          "--gdn-check-every", watch_every,
          "Run gdn-check at the start and then this often; 0 is never (default: 24 on Blackwell, "
          "and otherwise 0)")
      ->type_name("HOURS")
      ->check(Between(0, kMostDays * 24));
  flags.watch_fleet = gdn_check::WatchFleet;
  flags.describe_self_checks = gdn_check::DescribeResults;

  const auto members = std::make_shared<std::vector<std::string>>();
  const auto run = [members](const Flags& given, const Signals& signals) {
    return gdn_check::Run(*members, given, signals);
  };
  CLI::App& app =
      add("gdn-check", run, "Hold our GDN kernels against the oracle, and then audit them");
  app.add_option("members", *members, "Only these (default: all)")
      ->type_name("MEMBER")
      ->check(CLI::IsMember(
          std::vector<std::string>(gdn_check::kGdnMembers.begin(), gdn_check::kGdnMembers.end())));
  AddSeed(app, flags);
  AddJson(app, flags);
  CLI::Option* server = AddServer(app, flags)->description("Have one of its workers run it");
  AddCard(app, flags)->needs(server);
  AddDatabase(app, flags, "Keep the verdicts in this SQLite file")->excludes(server);
  AddDevice(app, flags, "auto takes a GPU; cpu runs Blackwell's back end on a model");
  for (CLI::Option* option : AddWorkerFlags(app, flags)) option->excludes(server);
}

void DeclareOperatorCommands(const Declarer& add, Flags& flags) {
  AddCoordinatorFlags(add("coordinator", ServeCoordinator, "Keep the queue and the verdicts"),
                      flags);

  CLI::App& worker = add("worker", ServeWorker, "Audit a coordinator's jobs on this machine");
  AddServer(worker, flags)->required();
  AddDevice(worker, flags, kEveryDevice);
  AddWorkerFlags(worker, flags);
  worker
      .add_option("--http", flags.worker.http,
                  "Where to serve /metrics, /healthz and /readyz, with no token (default: nowhere)")
      ->type_name("HOST:PORT");

  WireInGdnCheck(add, worker, flags);

  CLI::App& doctor =
      add("doctor", Doctor, "Run real kernels in the real sandbox, and say what to fix");
  AddServer(doctor, flags)->description("Also see whether this coordinator accepts a worker");
  AddDevice(doctor, flags, kEveryDevice);
  AddWorkerFlags(doctor, flags);
  doctor.footer("Exit status: 0 this machine can be a worker, 1 it cannot, 2 bad usage.");

  CLI::App& status =
      add("status", ShowStatus, "List the workers, their devices and the unfinished batches");
  AddServer(status, flags)->required();
  AddTextOrJson(status, flags);

  CLI::App& token =
      add("token", MakeToken, "Print a new token, and add its hash to a coordinator's file");
  token.add_option("name", flags.id, "Whose it is")->required()->type_name("NAME");
  token.add_option("--roles", flags.roles, "Some of submit, read, work and admin")
      ->required()
      ->type_name("ROLE,...");
  token.add_option("--tokens", flags.coordinator.tokens, "The coordinator's file")
      ->required()
      ->type_name("FILE");

  CLI::App& backup = add("backup", BackUp, "Copy a database, also while its coordinator runs");
  backup.add_option("copy", flags.output, "A new file")->required()->type_name("FILE");
  AddDatabase(backup, flags, "The SQLite file")->required();

  CLI::App& prune = add("prune", Prune, "Remove old, finished batches for good");
  prune.add_option("--older-than", flags.days, "How long ago they finished")
      ->required()
      ->type_name("DAYS")
      ->check(Between(0, kMostDays));
  CLI::Option* server = AddServer(prune, flags);
  AddDatabase(prune, flags, "A SQLite file that no coordinator has open")->excludes(server);
}

int Run(int argc, char** argv, const Signals& signals) {
  CLI::App app("Kernel Assay finds out whether generated GPU kernels are right.", "assay");
  app.footer(
      "Exit status: 0 all passed, 1 something did not, 2 bad usage or input, 3 the service "
      "failed.");
  app.set_version_flag("--version", "assay " ASSAY_VERSION);
  app.require_subcommand(0, 1);
  Flags flags;
  Command command;
  const Declarer add = [&](const char* name, const Command& chosen, const char* help) -> CLI::App& {
    return *app.add_subcommand(name, help)->callback([&command, chosen] { command = chosen; });
  };
  DeclareUserCommands(add, flags);
  DeclareOperatorCommands(add, flags);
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
  if (!flags.source.server.empty()) ReadCredentials(flags.source);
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
  cli::ReserveStandardStreams();
  const cli::Signals signals;
  try {
    return cli::Run(argc, argv, signals);
  } catch (const assay::InputError& error) {
    return cli::Complain(error, cli::kBadInput);
  } catch (const cli::WriteError& error) {
    const int signal = signals.received();
    return cli::Complain(error, signal == 0 ? cli::kServiceFailed : cli::kKilledBySignal + signal);
  } catch (const std::exception& error) {
    if (signals.received() == 0) return cli::Complain(error, cli::kServiceFailed);
    std::cerr << "assay: interrupted\n";
    return cli::kKilledBySignal + signals.received();
  }
}
