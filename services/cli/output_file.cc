#include "cli/output_file.h"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <cstdio>

#include "cli/input/input_file.h"
#include "cli/input/source_paths.h"
#include "common/errors.h"

namespace assay::cli {
namespace {

std::vector<std::string> InputsOf(const Flags& flags) {
  std::vector<std::string> inputs = flags.paths;
  std::ranges::replace(inputs, kStandardInput, "/dev/stdin");
  inputs.push_back(flags.input.problems);
  const Location& source = flags.source;
  inputs.push_back(source.policy);
  if (source.IsFile()) inputs.push_back(source.batch);
  if (!source.database.empty())
    inputs.insert(inputs.end(),
                  {source.database, source.database + "-wal", source.database + "-shm"});
  return inputs;
}

}  // namespace

void RequireWritable(const char* flag, const std::string& path, const Flags& flags) {
  namespace fs = std::filesystem;
  if (path.empty() || path == kStandardOutput) return;
  std::error_code ignored;
  if (fs::is_directory(path, ignored))
    throw InputError("cannot write " + path + ": it is a folder");
  for (const std::string& input : InputsOf(flags)) {
    if (input == path || fs::equivalent(input, path, ignored))
      throw InputError(fmt::format("{} would overwrite {}", flag, input));
    if (IsSourceUnder(input, path))
      throw InputError(fmt::format("{} would overwrite {}, a source in {}", flag, path, input));
  }
  const fs::path target =
      fs::exists(path, ignored) ? fs::path(path) : fs::absolute(path).parent_path();
  if (access(target.c_str(), W_OK) != 0)
    throw InputError("cannot write " + path + ": " + std::generic_category().message(errno));
}

void WriteOutput(const std::string& path, const std::string& text, IfExists if_exists) {
  const bool piped = path == kStandardOutput;
  FILE* file = stdout;
  if (!piped) file = std::fopen(path.c_str(), if_exists == IfExists::kFail ? "wxe" : "we");
  bool written = file != nullptr;
  if (written) {
    written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
    written &= (piped ? std::fflush(file) : std::fclose(file)) == 0;
  }
  if (!written) {
    throw ServiceError(fmt::format("cannot write {}: {}", piped ? "standard output" : path,
                                   std::generic_category().message(errno)));
  }
}

void Print(const std::string& text) { WriteOutput(std::string(kStandardOutput), text); }

}  // namespace assay::cli
