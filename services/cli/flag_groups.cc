#include "cli/flag_groups.h"

#include <spdlog/fmt/fmt.h>

#include <charconv>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/files/small_files.h"
#include "base/text.h"
#include "cli/files/json_lines.h"

namespace assay::cli {
namespace {

constexpr int kMostJobs = 256;
constexpr double kMostCardGib = 1 << 20;

void AddPolicy(CLI::App& app, Flags& flags, const std::string& fallback) {
  app.add_option("--policy", flags.source.policy, "Which findings bind (default: " + fallback + ")")
      ->type_name("contract|strict|task|FILE");
}

std::string WhyNoName(const std::string& name) {
  const bool fits = name.size() <= kMaxNameBytes && IsUtf8(name);
  return fits ? "" : fmt::format("a name is UTF-8 text of at most {} bytes", kMaxNameBytes);
}

std::string FromEnvironment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

}  // namespace

CLI::Validator Between(double least, double most) {
  const auto check = [=](const std::string& text) {
    double value = 0;
    const bool fits = CLI::detail::lexical_cast(text, value) && value >= least && value <= most;
    return fits ? "" : fmt::format("{} is not a number from {} to {}", text, least, most);
  };
  return {check, ""};
}

CLI::Option* AddServer(CLI::App& app, Flags& flags) {
  CLI::Option* server = app.add_option("--server", flags.source.server, "The coordinator's address")
                            ->type_name("HOST:PORT");
  app.add_option("--token-file", flags.source.token_file,
                 "Holds your token (default: $ASSAY_TOKEN is it)")
      ->type_name("FILE")
      ->needs(server);
  app.add_option("--tls-ca", flags.source.tls_ca,
                 "Use TLS, and trust this authority (default: $ASSAY_TLS_CA)")
      ->type_name("FILE")
      ->needs(server);
  return server;
}

void AddJson(CLI::App& app, Flags& flags) {
  app.add_option("--json", flags.json, "Write one line of JSON a kernel; - is standard output")
      ->type_name("FILE");
  app.add_option("--csv", flags.exports.csv, "Write one row a kernel, for a spreadsheet")
      ->type_name("FILE");
  app.add_option("--junit", flags.exports.junit, "Write JUnit XML")->type_name("FILE");
  app.add_option("--eval-results", flags.exports.eval_results,
                 "Write KernelBench's eval_results.json")
      ->type_name("FILE");
}

void AddTimeout(CLI::App& app, Flags& flags, const std::string& fallback) {
  app.add_option("--timeout", flags.timeout_seconds,
                 "Bounds a candidate's loading and each of its calls (default: " + fallback + ")")
      ->type_name("SECONDS")
      ->check(Between(0.1, kMaxTimeoutSeconds));
}

CLI::Option* AddLabels(CLI::App& app, Flags& flags, const char* help) {
  const auto read = [&flags](const std::vector<std::string>& labels) {
    for (const std::string& label : labels) {
      const size_t sign = label.find('=');
      if (sign == 0 || sign >= label.size() - 1 || !IsUtf8(label))
        throw CLI::ValidationError("--label", Printable(label) + " is not NAME=VALUE in UTF-8");
      const std::string name = label.substr(0, sign);
      if (!flags.labels.emplace(name, label.substr(sign + 1)).second)
        throw CLI::ValidationError("--label", Printable(name) + " is given twice");
    }
  };
  return app.add_option_function<std::vector<std::string>>("--label", read, help)
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
}

void AddEntryPoint(CLI::App& app, Flags& flags) {
  app.add_option("--entry-point", flags.input.entry_point, "The reference's class (default: Model)")
      ->type_name("NAME")
      ->check(WhyNoName);
}

void AddPrecision(CLI::App& app, Flags& flags) {
  app.add_option("--precision", flags.input.precision,
                 "Cast inputs and modules to it (default: a KernelBench run's own, or no cast)")
      ->type_name("fp32|fp16|bf16")
      ->check(CLI::IsMember(kPrecisions).description(""));
}

void AddInputFlags(CLI::App& app, Flags& flags) {
  InputOptions& input = flags.input;
  const std::string roles = fmt::to_string(fmt::join(kColumnRoles, ", "));
  const auto read_columns = [&input, roles](const std::vector<std::string>& columns) {
    for (const std::string& column : columns) {
      const size_t sign = column.find('=');
      const std::string role = column.substr(0, sign);
      if (sign == std::string::npos || std::ranges::count(kColumnRoles, role) == 0) {
        throw CLI::ValidationError("--column",
                                   Printable(column) + " is not ROLE=NAME; the roles are " + roles);
      }
      if (!input.columns.emplace(role, column.substr(sign + 1)).second)
        throw CLI::ValidationError("--column", role + " is given twice");
    }
  };
  app.add_option_function<std::vector<std::string>>("--column", read_columns,
                                                    "Names the column for one of: " + roles)
      ->type_name("ROLE=NAME")
      ->allow_extra_args(false);
  app.add_option("--problems", input.problems, "The problems of a KernelBench run")
      ->type_name("FOLDER");
  AddEntryPoint(app, flags);
  app.add_option("--candidate-entry-point", input.candidate_entry_point,
                 "The candidate's class or function (default: that name with New added)")
      ->type_name("NAME")
      ->check(WhyNoName);
}

void AddSeed(CLI::App& app, Flags& flags) {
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

void AddBatchFlags(CLI::App& app, Flags& flags) {
  app.add_option("paths", flags.paths,
                 "A reference and its candidates, a problem's folder and its solutions, folders, "
                 "or JSON, CSV or Parquet; - is standard input")
      ->required()
      ->type_name("PATH");
  AddInputFlags(app, flags);
  app.add_flag("--print-pairs", flags.input.print_pairs,
               "Only print the pairs that were read, as JSON Lines");
  AddPrecision(app, flags);
  AddTimeout(app, flags, "300");
  AddSeed(app, flags);
  AddPolicy(app, flags, "contract");
  AddLabels(app, flags, "Such as system=mine or version=3; repeat it for each label");
  app.add_flag("--time", flags.time, "Measure the speed-up of each kernel that passes, on a GPU");
  app.add_flag("--fail-fast", flags.fail_fast, "End each audit at its first binding failure");
  app.add_flag("--fresh", flags.fresh, "Run every pair, even if a stored verdict would do");
}

CLI::Option* AddDevice(CLI::App& app, Flags& flags, const char* help) {
  using worker::DeviceChoice;
  return AddChoice<DeviceChoice>(
      app, "--device", flags.worker.device,
      {{"auto", DeviceChoice::kAuto}, {"cpu", DeviceChoice::kCpu}, {"cuda", DeviceChoice::kCuda}},
      help);
}

std::vector<CLI::Option*> AddWorkerFlags(CLI::App& app, Flags& flags) {
  using Level = std::optional<sandbox::Level>;
  worker::Options& options = flags.worker;
  return {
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

CLI::Option* AddCard(CLI::App& app, Flags& flags) {
  return app
      .add_option("--card", flags.card,
                  "Wait for a card with this in its name, or for hopper or blackwell")
      ->type_name("NAME");
}

std::vector<CLI::Option*> AddQueueFlags(CLI::App& app, Flags& flags) {
  return {
      app.add_option("--priority", flags.priority,
                     "From -100 to 100; higher goes first (default: 0)")
          ->type_name("N")
          ->check(Between(-kMaxPriority, kMaxPriority)),
      AddCard(app, flags),
      app.add_option("--card-memory", flags.card_gib, "Wait for a card with at least this much")
          ->type_name("GIB")
          ->check(Between(0, kMostCardGib)),
  };
}

void ReadCredentials(Location& location) {
  Credentials& credentials = location.credentials;
  credentials.ca_file = location.tls_ca.empty() ? FromEnvironment("ASSAY_TLS_CA") : location.tls_ca;
  const bool from_file = !location.token_file.empty();
  credentials.token = CLI::detail::trim_copy(from_file ? ReadSmallFile(location.token_file)
                                                       : FromEnvironment("ASSAY_TOKEN"));
  if (from_file && credentials.token.empty())
    throw InputError(location.token_file + " holds no token");
}

}  // namespace assay::cli
