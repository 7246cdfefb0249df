// Flags that several subcommands share.
#pragma once

#include <spdlog/fmt/fmt.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <map>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/files/small_files.h"
#include "base/text.h"
#include "cli/files/json_lines.h"
#include "cli/flags/commands.h"

namespace assay::cli {

// `usage` is the option's name and then its value's, as in "--json FILE".
template <typename Target>
CLI::Option* Add(CLI::App& app, const std::string& usage, Target& target, const std::string& help) {
  const size_t space = usage.find(' ');
  return app.add_option(usage.substr(0, space), target, help)->type_name(usage.substr(space + 1));
}

template <typename Value, typename Target>
CLI::Option* AddChoice(CLI::App& app, const char* name, Target& target,
                       const std::map<std::string, Value>& choices, const char* help) {
  const auto choose = [&target, choices](const std::string& chosen) {
    target = choices.at(chosen);
  };
  return app.add_option_function<std::string>(name, choose, help)->check(CLI::IsMember(choices));
}

inline constexpr int kMostJobs = 256;
inline constexpr int kMostCpuDevices = 64;
inline constexpr double kMostCardGib = 1 << 20;

inline void AddPolicy(CLI::App& app, Flags& flags, const std::string& fallback) {
  Add(app, "--policy contract|strict|task|FILE", flags.source.policy,
      "Which findings bind (default: " + fallback + ")");
}

// A flag that is repeated for each key. `rule` completes the complaint about one that does not fit.
inline void AddAssignments(CLI::App& app, const char* flag, const char* form,
                           std::map<std::string, std::string>& target, const std::string& help,
                           const std::string& rule,
                           bool (*fits)(const std::string&, const std::string&)) {
  const auto read = [=, &target](const std::vector<std::string>& assignments) {
    for (const std::string& text : assignments) {
      const size_t sign = text.find('=');
      if (sign == std::string::npos || !fits(text.substr(0, sign), text.substr(sign + 1)))
        throw CLI::ValidationError(flag, Printable(text) + " is not " + form + rule);
      if (!target.emplace(text.substr(0, sign), text.substr(sign + 1)).second)
        throw CLI::ValidationError(flag, Printable(text.substr(0, sign)) + " is given twice");
    }
  };
  app.add_option_function<std::vector<std::string>>(flag, read, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

inline std::string WhyNoName(const std::string& name) {
  const bool fits = name.size() <= kMaxNameBytes && IsUtf8(name);
  return fits ? "" : fmt::format("a name is UTF-8 text of at most {} bytes", kMaxNameBytes);
}

inline std::string FromEnvironment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

// Unlike CLI::Range, it refuses NaN.
inline CLI::Validator Between(double least, double most) {
  const auto check = [=](const std::string& text) {
    double value = 0;
    const bool fits = CLI::detail::lexical_cast(text, value) && value >= least && value <= most;
    return fits ? "" : fmt::format("{} is not a number from {} to {}", text, least, most);
  };
  return {check, ""};
}

// With the credentials for it.
inline CLI::Option* AddServer(CLI::App& app, Flags& flags) {
  CLI::Option* server =
      Add(app, "--server HOST:PORT", flags.source.server, "The coordinator's address");
  Add(app, "--token-file FILE", flags.source.token_file,
      "Holds your token (default: $ASSAY_TOKEN is it)")
      ->needs(server);
  Add(app, "--tls-ca FILE", flags.source.tls_ca,
      "Use TLS, and trust this authority (default: $ASSAY_TLS_CA)")
      ->needs(server);
  return server;
}

// --json, and the other formats for verdicts.
inline void AddJson(CLI::App& app, Flags& flags) {
  Add(app, "--json FILE", flags.json, "Write one line of JSON a kernel; - is standard output");
  Add(app, "--csv FILE", flags.csv, "Write one row a kernel, for a spreadsheet");
  Add(app, "--junit FILE", flags.junit, "Write JUnit XML");
  Add(app, "--eval-results FILE", flags.eval_results, "Write KernelBench's eval_results.json");
}

inline void AddTimeout(CLI::App& app, Flags& flags, const std::string& fallback) {
  Add(app, "--timeout SECONDS", flags.timeout_seconds,
      "Bounds a candidate's loading and each of its calls (default: " + fallback + ")")
      ->check(Between(0.1, kMaxTimeoutSeconds));
}

// --label NAME=VALUE, any number of times.
inline void AddLabels(CLI::App& app, Flags& flags, const char* help) {
  AddAssignments(app, "--label", "NAME=VALUE", flags.labels, help, " in UTF-8",
                 [](const auto& name, const auto& value) {
                   return !name.empty() && !value.empty() && IsUtf8(name + "=" + value);
                 });
}

inline void AddEntryPoint(CLI::App& app, Flags& flags) {
  Add(app, "--entry-point NAME", flags.input.entry_point, "The reference's class (default: Model)")
      ->check(WhyNoName);
}

inline void AddPrecision(CLI::App& app, Flags& flags) {
  Add(app, "--precision fp32|fp16|bf16", flags.input.precision,
      "Cast inputs and modules to it (default: a KernelBench run's own, or no cast)")
      ->check(CLI::IsMember(kPrecisions).description(""));
}

// How to read pairs from files.
inline void AddInputFlags(CLI::App& app, Flags& flags) {
  InputOptions& input = flags.input;
  const std::string roles = fmt::to_string(fmt::join(kColumnRoles, ", "));
  AddAssignments(app, "--column", "ROLE=NAME", input.columns,
                 "Names the column for one of: " + roles, "; the roles are " + roles,
                 [](const auto& role, const auto& /*name*/) {
                   return std::ranges::count(kColumnRoles, role) > 0;
                 });
  Add(app, "--problems FOLDER", input.problems, "The problems of a KernelBench run");
  AddEntryPoint(app, flags);
  Add(app, "--candidate-entry-point NAME", input.candidate_entry_point,
      "The candidate's class or function (default: that name with New added)")
      ->check(WhyNoName);
}

inline void AddSeed(CLI::App& app, Flags& flags) {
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
}

// The pairs and the settings of a new batch.
inline void AddBatchFlags(CLI::App& app, Flags& flags) {
  Add(app, "paths PATH", flags.paths,
      "A reference and its candidates, a problem's folder and its solutions, folders, "
      "or JSON, CSV or Parquet; - is standard input")
      ->required();
  AddInputFlags(app, flags);
  app.add_flag("--print-pairs", flags.input.print_pairs,
               "Only print the pairs that were read, as JSON Lines");
  AddPrecision(app, flags);
  AddTimeout(app, flags, "300, and less for a call that hangs");
  AddSeed(app, flags);
  AddPolicy(app, flags, "contract");
  AddLabels(app, flags, "Such as system=mine or version=3; repeat it for each label");
  app.add_flag("--time", flags.time, "Measure the speed-up of each kernel that passes, on a GPU");
  app.add_flag("--fail-fast", flags.fail_fast,
               "End each audit once it has a binding failure and its reward");
  app.add_flag("--fresh", flags.fresh, "Run every pair, even if a stored verdict would do");
}

inline CLI::Option* AddDevice(CLI::App& app, Flags& flags, const char* help) {
  using worker::DeviceChoice;
  return AddChoice<DeviceChoice>(
      app, "--device", flags.worker.device,
      {{"auto", DeviceChoice::kAuto}, {"cpu", DeviceChoice::kCpu}, {"cuda", DeviceChoice::kCuda}},
      help);
}

// All but --device. They do not go with `server`, whose workers have their own.
inline void AddWorkerFlags(CLI::App& app, Flags& flags, CLI::Option* server = nullptr) {
  using Level = std::optional<sandbox::Level>;
  worker::Options& options = flags.worker;
  const std::array added{
      Add(app, "--jobs N", options.jobs,
          "Kernels audited at once on each device (default: by cores and memory)")
          ->check(CLI::Range(1, kMostJobs).description("")),
      Add(app, "--cpu-devices N", options.cpu_devices,
          "Without a GPU, divide the cores and memory as among N cards (default: 1)")
          ->check(CLI::Range(1, kMostCpuDevices).description("")),
      Add(app, "--python PATH", options.python,
          "The Python that has PyTorch and Triton (default: ASSAY_PYTHON, or the build's)"),
      AddChoice<Level>(app, "--sandbox", options.sandbox,
                       {{"auto", Level()},
                        {"namespaces", sandbox::Level::kNamespaces},
                        {"landlock", sandbox::Level::kLandlock}},
                       "auto takes the strongest that works here"),
  };
  for (CLI::Option* option : added) {
    if (server != nullptr) option->excludes(server);
  }
}

inline CLI::Option* AddDatabase(CLI::App& app, Flags& flags, const char* help) {
  return Add(app, "--db FILE", flags.source.database, help);
}

inline void AddServerOrDatabase(CLI::App& app, Flags& flags, const char* help) {
  CLI::Option* server = AddServer(app, flags);
  AddDatabase(app, flags, help)->excludes(server);
}

inline void AddLabelsOfLatest(CLI::App& app, Flags& flags) {
  AddLabels(app, flags, "Take the newest batch with this label; repeat it for each label");
}

// Stored verdicts, and one among them.
inline void AddSource(CLI::App& app, Flags& flags) {
  Add(app, "source BATCH|FILE", flags.source.batch,
      "A batch's id or `latest` with --server or --db, or else a file that --json wrote");
  AddServerOrDatabase(app, flags, "Read this SQLite file");
  AddLabelsOfLatest(app, flags);
  AddPolicy(app, flags, "the batch's");
}

inline void AddKernel(CLI::App& app, Flags& flags) {
  AddSource(app, flags);
  Add(app, "id ID", flags.id, "The kernel's id")->required();
}

inline CLI::Option* AddCard(CLI::App& app, Flags& flags) {
  return Add(app, "--card NAME", flags.card,
             "Wait for a card with this in its name, or for hopper or blackwell");
}

// Where a batch goes in a service's queue, and which workers take it.
inline void AddQueueFlags(CLI::App& app, Flags& flags) {
  CLI::Option* server = app.get_option("--server");
  Add(app, "--priority N", flags.priority, "From -100 to 100; higher goes first (default: 0)")
      ->check(Between(-kMaxPriority, kMaxPriority))
      ->needs(server);
  AddCard(app, flags)->needs(server);
  Add(app, "--card-memory GIB", flags.card_gib, "Wait for a card with at least this much")
      ->check(Between(0, kMostCardGib))
      ->needs(server);
}

// Fills in the credentials for --server, from the flags or else the environment.
inline void ReadCredentials(Location& location) {
  Credentials& credentials = location.credentials;
  credentials.ca_file = location.tls_ca.empty() ? FromEnvironment("ASSAY_TLS_CA") : location.tls_ca;
  const bool from_file = !location.token_file.empty();
  credentials.token = CLI::detail::trim_copy(from_file ? ReadSmallFile(location.token_file)
                                                       : FromEnvironment("ASSAY_TOKEN"));
  if (from_file && credentials.token.empty())
    throw InputError(location.token_file + " holds no token");
}

}  // namespace assay::cli
