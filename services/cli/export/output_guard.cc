// What a command must not write over.
#include "cli/export/outputs.h"

#include <absl/strings/match.h>
#include <spdlog/fmt/fmt.h>
#include <sys/stat.h>

#include <fstream>
#include <set>

#include "base/errors.h"
#include "cli/files/output_file.h"
#include "cli/input/folders/problem_folders.h"
#include "cli/input/folders/source_file.h"
#include "cli/input/tables/table_rows.h"
#include "store/database.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;
using absl::StrContains;

// A device and an inode, which are the folder's if there is a name too.
using FileIdentity = std::tuple<dev_t, ino_t, std::string>;

FileIdentity IdentityOf(const std::string& path) {
  struct stat facts {};
  if (path == kStandardOutput ? fstat(STDOUT_FILENO, &facts) == 0 : stat(path.c_str(), &facts) == 0)
    return {facts.st_dev, facts.st_ino, ""};
  const fs::path target = LinkTarget(path);
  if (stat(target.parent_path().c_str(), &facts) != 0) return {0, 0, target.lexically_normal()};
  return {facts.st_dev, facts.st_ino, target.filename()};
}

// Empty unless it is a regular file.
std::string FirstBytesOf(const fs::path& path) {
  constexpr std::streamsize kBytes = 64 << 10;
  if (std::error_code absent; !is_regular_file(path, absent)) return "";
  std::string bytes(kBytes, '\0');
  bytes.resize(std::ifstream(path, std::ios::binary).read(bytes.data(), kBytes).gcount());
  return bytes;
}

// A KernelBench run's eval_results.json, whose times could not be had again.
bool HoldsAnothersResults(const std::string& path) {
  const std::string start = FirstBytesOf(path);
  return StrContains(start, "\"correctness\":") && !StrContains(start, "outcome\":");
}

// As --json, --csv, --junit, --eval-results or --traces writes it.
bool HoldsOurResults(const std::string& path) {
  const std::string start = FirstBytesOf(path);
  return std::ranges::any_of(std::array{R"("outcome":")", "id,task,outcome,", "<testsuites",
                                        R"("assay_outcome":)", R"(, "solution": ")"},
                             [&](const char* mark) { return StrContains(start, mark); });
}

std::set<std::string> InputsOf(const Flags& flags, const std::string& output) try {
  const Location& source = flags.source;
  std::set<std::string> inputs{source.policy, source.token_file, source.credentials.ca_file,
                               flags.worker.python, source.IsFile() ? source.batch : ""};
  if (!source.database.empty()) {
    inputs.insert(source.database);
    for (const char* suffix : store::kDatabaseSuffixes)
      inputs.insert(LinkTarget(source.database).string() + suffix);
  }
  std::vector<std::string> paths = flags.paths;
  paths.push_back(flags.input.problems);
  for (const std::string& path : paths) {
    std::error_code absent;
    // Any of a problem's files may be an input, unless an earlier audit left it there.
    if (IsProblemFolder(path) && !FirstBytesOf(output).empty() && !HoldsOurResults(output)) {
      constexpr auto kOptions = fs::directory_options::skip_permission_denied;
      for (const fs::path& file : fs::recursive_directory_iterator(path, kOptions))
        inputs.insert(file);
    }
    for (const fs::path& file :
         fs::is_directory(path, absent) ? SourcesIn(path) : std::vector<fs::path>{path}) {
      inputs.insert(file == kStandardInput ? "/dev/stdin" : file.string());
      if (HasSourceExtension(file)) inputs.insert(file.parent_path() / "generation_config.yaml");
    }
  }
  inputs.erase("");
  return inputs;
} catch (const fs::filesystem_error& error) {
  throw InputError(error.path1().string() + ": " + error.code().message());
}

// Only its start is read, so a flaw further down does not cost a file its protection.
bool HoldsPairs(const std::string& path, const Flags& flags) {
  // A table that cannot be read still shows its tasks. Our own files may quote one.
  if (const std::string start = FirstBytesOf(path);
      StrContains(start, "def get_inputs") && !StrContains(start, "outcome") &&
      !StrContains(start, "<testsuite") && !StrContains(start, "<html"))
    return true;
  for (const InputOptions& options : {flags.input, InputOptions()}) {
    bool has_pair = false;
    try {
      InputFile file(path, {});
      ReadRows(file, options, flags.worker.python, [&](const InputRow& row) {
        has_pair = HasKnownColumns(row, options);
        return false;
      });
    } catch (const InputError&) {  // It is no table.
    }
    if (has_pair) return true;
  }
  return false;
}

// It may lie among the sources, where an earlier replay put it.
bool IsReplayScript(const std::string& path) {
  constexpr size_t kHeadingBytes = 256;
  return StrContains(FirstBytesOf(path).substr(0, kHeadingBytes),
                     "Shows one fault that Kernel Assay found");
}

}  // namespace

bool IsSameOutput(const std::string& one, const std::string& other) {
  return IdentityOf(one) == IdentityOf(other) && IdentityOf(one) != IdentityOf("/dev/null");
}

void RequireNoDatabase(const char* what, const std::string& path) {
  const std::string target = LinkTarget(path);
  for (const std::string_view suffix : store::kDatabaseSuffixes) {
    if (!target.ends_with(suffix)) continue;
    const std::string database = target.substr(0, target.size() - suffix.size());
    if (FirstBytesOf(database).starts_with("SQLite format 3")) {
      throw InputError(fmt::format("{} would overwrite {}, {}", what, path,
                                   suffix.empty() ? "a database" : "part of a database"));
    }
  }
}

void RequireWritable(const char* what, const std::string& path, Content content,
                     const Flags& flags) {
  const std::string file = path == kStandardOutput ? "/dev/stdout" : path;
  if (!IsStandardOutput(path)) RequireWritablePath(path);
  // A terminal, a pipe or /dev/null holds nothing to lose.
  if (std::error_code absent; fs::is_other(file, absent)) return;
  if (content == Content::kScript && IsReplayScript(file)) return;
  const FileIdentity identity = IdentityOf(path);
  for (const std::string& input : InputsOf(flags, file)) {
    if (IdentityOf(input) == identity)
      throw InputError(fmt::format("{} would overwrite {}", what, input));
  }
  RequireNoDatabase(what, file);
  if (IsStream(file) || FirstBytesOf(file).empty()) return;
  if (HoldsAnothersResults(file))
    throw InputError(fmt::format("{} would replace another program's results in {}", what, path));
  // In `--json *.jsonl`, the shell makes the first input the flag's value.
  const bool is_source = HasSourceExtension(file) || HasSourceExtension(LinkTarget(file));
  if (is_source ? content == Content::kVerdicts : HoldsPairs(file, flags)) {
    throw InputError(fmt::format("{} would overwrite {}, which holds {}; name another file", what,
                                 path, is_source ? "source code" : "pairs"));
  }
}

}  // namespace assay::cli
