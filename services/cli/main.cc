// The assay command: its flags, and its exit statuses.
#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <iostream>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/text.h"
#include "cli/files/output_file.h"
#include "cli/flag_groups.h"
#include "cli/flags/commands.h"
#include "gdn_check/gdn_check.h"

namespace assay::cli {
namespace {

constexpr double kMostDays = 36500;
constexpr const char* kEveryDevice = "auto takes every visible GPU, or else the CPU";
constexpr int kKilledBySignal = 128;

using Command = std::function<int(const Flags&, const Signals&)>;

// The formats from text up to `last`.
void AddFormat(CLI::App& app, Flags& flags, ReportFormat last) {
  std::map<std::string, ReportFormat> formats{{"text", ReportFormat::kText},
                                              {"json", ReportFormat::kJson},
                                              {"markdown", ReportFormat::kMarkdown},
                                              {"html", ReportFormat::kHtml}};
  std::erase_if(formats, [last](const auto& format) { return format.second > last; });
  AddChoice(app, "--format", flags.format, formats,
            last == ReportFormat::kHtml
                ? "How to write it; html is one page of up to 50,000 kernels (default: text)"
                : "How to write it (default: text)");
}

void ExplainStatuses(CLI::App& app, const std::string& zero_and_one) {
  app.footer("Exit status: " + zero_and_one + ", 2 bad usage or input, 3 the service failed.");
}

void AddDiffFlags(CLI::App& app, Flags& flags) {
  DiffOptions& options = flags.diff;
  Add(app, "sources BATCH|FILE", options.sources,
      "OLD and NEW: files that --json wrote, or batches' ids or `latest` with --server or --db. "
      "One batch is compared with the last before it that has the same label `system`");
  AddServerOrDatabase(app, flags, "Read this SQLite file");
  AddLabels(app, flags, "Take the newest batches with these labels for those that are not named");
  app.add_flag("--wait", flags.wait, "Wait for a batch that is not finished");
  Add(app, "--policy contract|strict|task|FILE", flags.source.policy,
      "Decide both sides again (default: as stored)");
  CLI::Option* rates = app.add_flag("--rates", options.rates,
                                    "Compare rates of failure, for kernels that are sampled anew");
  Add(app, "--alpha P", options.alpha, "The chance of a false alarm that --rates allows")
      ->check(Between(1e-9, 0.5))
      ->capture_default_str()
      ->needs(rates);
  Add(app, "--slower PERCENT", options.slower_percent, "List kernels that take this much longer")
      ->check(Between(0, 1e6))
      ->capture_default_str()
      ->excludes(rates);
  AddFormat(app, flags, ReportFormat::kMarkdown);
  ExplainStatuses(app, "0 nothing regressed, 1 something did or a side is incomplete");
}

void AddListingFlags(CLI::App& app, Flags& flags) {
  AddServerOrDatabase(app, flags, "Read this SQLite file");
  AddLabels(app, flags, "Only those with this label; repeat it for each label");
  Add(app, "--limit N", flags.batches_listed, "At most so many")
      ->check(Between(1, 1e9))
      ->capture_default_str();
  AddFormat(app, flags, ReportFormat::kJson);
}

void AddReplayFlags(CLI::App& app, Flags& flags) {
  AddKernel(app, flags);
  CLI::Option* server = app.get_option("--server");
  Add(app, "--pairs PATH", flags.paths,
      "The batch's files as they are now, which a file of verdicts needs");
  AddInputFlags(app, flags);
  Add(app, "--check ID", flags.check, "Replay this check's finding (default: the deciding one)");
  Add(app, "--probe NAME", flags.probe, "Replay this probe's finding");
  Add(app, "--output FILE", flags.output,
      "Where to save the script; - is standard output (default: replay_ID.py)");
  AddTimeout(app, flags, "the batch's; less for a hang");
  AddDevice(app, flags, "auto takes the kind that the verdict came from")->excludes(server);
  AddWorkerFlags(app, flags, server);
  ExplainStatuses(app, "0 the fault did not show again, 1 it did");
}

void AddContractFlags(CLI::App& app, Flags& flags) {
  Add(app, "task PATH", flags.paths, "A reference's file, or a problem's folder")
      ->required()
      ->expected(1);
  app.add_flag_callback(
      "--json", [&flags] { flags.format = ReportFormat::kJson; },
      "Print it as JSON, for a line of a batch");
  AddEntryPoint(app, flags);
  AddPrecision(app, flags);
  AddTimeout(app, flags, "300");
  AddSeed(app, flags);
  CLI::Option* server = AddServer(app, flags)->description("Have one of its workers run the task");
  AddDevice(app, flags, kEveryDevice);
  AddWorkerFlags(app, flags, server);
  ExplainStatuses(app, "0 it was printed, 1 the task is at fault or cannot run here");
}

void AddMcpFlags(CLI::App& app, Flags& flags) {
  CLI::Option* server =
      AddServer(app, flags)->description("Use this coordinator instead of private ones");
  AddDevice(app, flags, kEveryDevice)->excludes(server);
  AddWorkerFlags(app, flags, server);
  app.footer("Exit status: 0 its client has left, 2 bad usage or no Python has the package.");
}

void AddCoordinatorFlags(CLI::App& app, Flags& flags) {
  coordinator::Options& options = flags.coordinator;
  AddDatabase(app, flags, "The SQLite file, on a local disk")->required();
  options.listen = "127.0.0.1:7420";
  Add(app, "--listen HOST:PORT", options.listen, "Where to serve gRPC")->capture_default_str();
  Add(app, "--http HOST:PORT", options.http,
      "Where to serve the dashboard and /metrics (default: nowhere)");
  CLI::Option* gym = Add(app, "--gym HOST:PORT", options.gym,
                         "Where to serve KernelGYM's routes (default: nowhere)");
  Add(app, "--gym-policy contract|strict|task|FILE", flags.source.policy,
      "Which findings bind there (default: contract)")
      ->needs(gym);
  Add(app, "--tls-cert FILE", options.tls_certificate, "Serve TLS with this PEM certificate chain");
  Add(app, "--tls-key FILE", options.tls_key, "The certificate's PEM key");
  Add(app, "--tokens FILE", options.tokens, "Admit only these; `assay token` writes the file");
  app.add_flag("--allow-unauthenticated", options.allow_unauthenticated,
               "Serve other users without tokens, and other machines without TLS or tokens");
  Add(app, "--lease SECONDS", options.lease_seconds, "How long a silent worker keeps its jobs")
      ->check(Between(1, kMaxTimeoutSeconds))
      ->capture_default_str();
  Add(app, "--max-queued N", options.max_queued, "Refuse batches while so many kernels wait")
      ->check(Between(1, 1e12))
      ->capture_default_str();
  Add(app, "--keep-days DAYS", flags.days,
      "Prune batches this long after they finish (default: never)")
      ->check(Between(1e-6, kMostDays));
}

// Adds a subcommand.
using Declarer =
    std::function<CLI::App&(const char* name, const Command& command, const char* help)>;

void DeclareUserCommands(const Declarer& add, Flags& flags) {
  CLI::App& audit = add("audit", Audit, "Audit a batch and show its verdicts");
  AddBatchFlags(audit, flags);
  AddJson(audit, flags);
  Add(audit, "--traces FILE", flags.traces, "Write SOL-ExecBench's or FlashInfer's traces");
  CLI::Option* server =
      AddServer(audit, flags)->description("Use this coordinator instead of a private one");
  AddDatabase(audit, flags, "Keep the verdicts in this SQLite file")->excludes(server);
  AddDevice(audit, flags,
            "auto takes every visible GPU, or else the CPU; with --server, any worker");
  AddWorkerFlags(audit, flags, server);
  AddQueueFlags(audit, flags);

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
  AddFormat(report, flags, ReportFormat::kHtml);
  ExplainStatuses(report, "0 a report was written, 1 it is of incomplete results");

  AddReplayFlags(
      add("replay", Replay, "Run a failing probe again, shrink it, and save it as a script"),
      flags);

  AddDiffFlags(add("diff", Diff, "Say what got worse between two audits"), flags);
  AddListingFlags(add("batches", ShowBatches, "List batches with their labels, newest first"),
                  flags);

  CLI::App& cancel = add("cancel", Cancel, "Stop the work on a batch; its verdicts so far stay");
  Add(cancel, "batch BATCH", flags.source.batch, "The batch's id, or `latest` for your own newest");
  AddLabelsOfLatest(cancel, flags);
  AddServer(cancel, flags)->required();

  AddMcpFlags(
      add("mcp", ServeAgents, "Serve a coding agent's tools over standard input and output"),
      flags);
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
  Add(app, "members MEMBER", *members, "Only these (default: all)")
      ->check(CLI::IsMember(
          std::vector<std::string>(gdn_check::kGdnMembers.begin(), gdn_check::kGdnMembers.end())));
  AddSeed(app, flags);
  AddJson(app, flags);
  CLI::Option* server = AddServer(app, flags)->description("Have one of its workers run it");
  AddCard(app, flags)->needs(server);
  AddDatabase(app, flags, "Keep the verdicts in this SQLite file")->excludes(server);
  AddDevice(app, flags, "auto takes a GPU; cpu runs Blackwell's back end on a model");
  AddWorkerFlags(app, flags, server);
}

void DeclareOperatorCommands(const Declarer& add, Flags& flags) {
  AddCoordinatorFlags(add("coordinator", ServeCoordinator, "Keep the queue and the verdicts"),
                      flags);

  CLI::App& worker = add("worker", ServeWorker, "Audit a coordinator's jobs on this machine");
  AddServer(worker, flags)->required();
  AddDevice(worker, flags, kEveryDevice);
  AddWorkerFlags(worker, flags);
  Add(worker, "--http HOST:PORT", flags.worker.http,
      "Where to serve /metrics, /healthz and /readyz, with no token (default: nowhere)");

  WireInGdnCheck(add, worker, flags);

  // For kernel_assay.audit. The empty group keeps it out of the help.
  CLI::App& child = add("serve-parent", ServeParent,
                        "Print a private service's socket and a folder that its jobs can read, "
                        "and serve until standard input ends");
  child.group("");
  AddDevice(child, flags, kEveryDevice);
  AddWorkerFlags(child, flags);
  Add(child, "--library FOLDER", flags.worker.libraries, "Jobs may read it, and import from it");

  CLI::App& doctor =
      add("doctor", Doctor, "Run real kernels in the real sandbox, and say what to fix");
  AddServer(doctor, flags)->description("Also see whether this coordinator accepts a worker");
  AddDevice(doctor, flags, kEveryDevice);
  AddWorkerFlags(doctor, flags);
  doctor.footer("Exit status: 0 this machine can be a worker, 1 it cannot, 2 bad usage.");

  CLI::App& status =
      add("status", ShowStatus, "List the workers, their devices and the unfinished batches");
  AddServer(status, flags)->required();
  AddFormat(status, flags, ReportFormat::kJson);

  CLI::App& token =
      add("token", MakeToken, "Print a new token, and add its hash to a coordinator's file");
  Add(token, "name NAME", flags.id, "Whose it is")->required();
  Add(token, "--roles ROLE,...", flags.roles, "Some of submit, read, work and admin")->required();
  Add(token, "--tokens FILE", flags.coordinator.tokens, "The coordinator's file")->required();
  for (const auto& [name, help] :
       {std::pair<std::string, const char*>("max-priority",
                                            "A batch that asks for more gets this (default: 0)"),
        {"max-queued",
         "Refuse its batches while so many of its kernels wait (default: 1000000)"}}) {
    const auto note = [&flags, word = name + "="](const std::string& number) {
      flags.token_limits.push_back(word + number);
    };
    token.add_option_function<std::string>("--" + name, note, help)->type_name("N");
  }

  CLI::App& backup = add("backup", BackUp, "Copy a database, also while its coordinator runs");
  Add(backup, "copy FILE", flags.output, "A new file")->required();
  AddDatabase(backup, flags, "The SQLite file")->required();

  CLI::App& prune = add("prune", Prune, "Remove old, finished batches for good");
  Add(prune, "--older-than DAYS", flags.days, "How long ago they finished")
      ->required()
      ->check(Between(0, kMostDays));
  AddServerOrDatabase(prune, flags, "A SQLite file that no coordinator has open");
}

int Run(int argc, char** argv, const Signals& signals) {
  CLI::App app("Kernel Assay finds out whether generated GPU kernels are right.", "assay");
  ExplainStatuses(app, "0 all passed, 1 something did not");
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
  flags.words.assign(argv + 2, argv + argc);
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
