#include "cli/export/outputs.h"

#include <spdlog/fmt/fmt.h>

#include <fstream>
#include <iostream>
#include <sstream>

#include "analysis/verdict_json.h"
#include "cli/export/csv.h"
#include "cli/export/eval_results.h"
#include "cli/export/junit.h"
#include "cli/output_file.h"
#include "common/errors.h"
#include "common/text.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

// Goes on after a failure, and keeps its message.
class OutputWriter {
 public:
  void Try(const std::function<void()>& write) {
    try {
      write();
    } catch (const std::exception& error) {
      failures_.emplace_back(error.what());
    }
  }
  void ThrowIfAnyFailed() const {
    if (!failures_.empty()) throw ServiceError(fmt::to_string(fmt::join(failures_, "; ")));
  }

 private:
  std::vector<std::string> failures_;
};

void WriteJsonLines(const std::string& path, const Results& results) {
  std::string lines;
  for (const auto& entry : results.by_position) lines += AsJsonLine(entry.second) + '\n';
  WriteOutput(path, lines);
}

void WriteCsv(const std::string& path, const Results& results) {
  WriteOutput(path, AsCsv(results));
}

void WriteJunit(const std::string& path, const Results& results) {
  WriteOutput(path, AsJunit(results));
}

// A KernelBench run has a file of the same name, whose times could not be had again.
void RequireNotAnothers(const fs::path& path) {
  std::error_code absent;
  if (path == kStandardOutput || !fs::is_regular_file(path, absent)) return;
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  const auto has = [&](const char* key) { return text.view().find(key) != std::string_view::npos; };
  if (has("\"correctness\"") && !has("\"assay_outcome\""))
    throw InputError("--eval-results would replace another program's results in " + path.string());
}

void WriteEvalResults(const std::string& path, const Results& results) {
  const EvalResults files = AsEvalResults(results);
  for (const std::string& note : files.notes)
    std::cerr << "assay: --eval-results: " << note << '\n';
  if (files.by_level.size() == 1) return WriteOutput(path, files.by_level.begin()->second);
  if (path == kStandardOutput)
    throw ServiceError("--eval-results needs a file for each level, so it cannot be -");
  OutputWriter writer;
  for (const auto& file : files.by_level) {
    writer.Try([&] {
      fs::path target = path;
      if (file.first) {
        target = target.parent_path() / fmt::format("level_{}", *file.first) / target.filename();
        fs::create_directory(target.parent_path());
      }
      RequireNotAnothers(target);
      WriteOutput(target, file.second);
      std::cerr << "assay: --eval-results: each level has a file: " << Printable(target.string())
                << '\n';
    });
  }
  writer.ThrowIfAnyFailed();
}

struct Output {
  const char* flag;
  std::string path;
  void (*write)(const std::string& path, const Results& results);
};

std::vector<Output> OutputsOf(const Flags& flags) {
  std::vector<Output> outputs{{"--json", flags.json, WriteJsonLines},
                              {"--csv", flags.exports.csv, WriteCsv},
                              {"--junit", flags.exports.junit, WriteJunit},
                              {"--eval-results", flags.exports.eval_results, WriteEvalResults}};
  std::erase_if(outputs, [](const Output& output) { return output.path.empty(); });
  return outputs;
}

}  // namespace

void RequireWritableOutputs(const Flags& flags) {
  RequireNotAnothers(flags.exports.eval_results);
  std::map<fs::path, const char*> flags_by_path;
  for (const Output& output : OutputsOf(flags)) {
    RequireWritable(output.flag, output.path, flags);
    std::error_code unresolved;
    const fs::path path = fs::weakly_canonical(fs::absolute(output.path), unresolved);
    const auto [first, is_new] =
        flags_by_path.emplace(unresolved ? fs::path(output.path) : path, output.flag);
    if (!is_new) {
      throw InputError(
          fmt::format("{} and {} would both write {}", first->second, output.flag, output.path));
    }
  }
}

bool HasOutputs(const Flags& flags) { return !OutputsOf(flags).empty(); }

bool TakesStandardOutput(const Flags& flags) {
  return std::ranges::count(OutputsOf(flags), kStandardOutput, &Output::path) > 0;
}

void WriteOutputs(const Flags& flags, const Results& results) {
  OutputWriter writer;
  for (const Output& output : OutputsOf(flags))
    writer.Try([&] { output.write(output.path, results); });
  writer.ThrowIfAnyFailed();
}

}  // namespace assay::cli
