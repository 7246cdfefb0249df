#include "cli/export/outputs.h"

#include <spdlog/fmt/fmt.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/files/temporary_file.h"
#include "base/text.h"
#include "cli/export/formats.h"
#include "cli/files/input_file.h"
#include "cli/files/output_file.h"
#include "cli/input/folders/problem_folders.h"
#include "verdict/policy.h"
#include "verdict/views/verdict_json.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kPiecesAlwaysWritten = 10'000;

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
    if (!failures_.empty()) throw WriteError(fmt::to_string(fmt::join(failures_, "; ")));
  }

 private:
  std::vector<std::string> failures_;
};

void WriteJsonLines(const Results& results, const VerdictSpool& verdicts, const Sink& sink) {
  verdicts.ForEach([&](int64_t position, const v1::Verdict& verdict) {
    sink(AsJsonLine(verdict, results.PartAt(position)) + '\n');
  });
}

// The formats also get "deciding": the check and the kind of the finding that a failure rests on.
void WriteTraces(const Flags& flags, const VerdictSpool& verdicts, const Sink& sink) {
  TemporaryFile lines;
  verdicts.ForEach([&](int64_t /*position*/, const v1::Verdict& verdict) {
    nlohmann::ordered_json line = AsJson(verdict);
    line["deciding"] = {nullptr, nullptr};
    if (const CheckFinding found = DecidingFinding(verdict);
        verdict.outcome() == v1::OUTCOME_FAIL && found.finding != nullptr) {
      line["deciding"] =
          nlohmann::ordered_json::array({found.check->id(), ShortName(found.finding->kind())});
    }
    lines.Append(OnOneLine(line) + '\n');
  });
  ForEachTrace(flags.paths, flags.worker.python, lines.path(), sink);
}

struct Output {
  std::string flag;
  std::string path;
  // Null for --eval-results, which may be several files.
  std::function<void(const Results&, const VerdictSpool&, const Sink&)> format;
};

std::vector<Output> OutputsOf(const Flags& flags) {
  std::vector<Output> outputs{{"--json", flags.json, WriteJsonLines},
                              {"--csv", flags.csv, WriteCsv},
                              {"--junit", flags.junit, WriteJunit},
                              {"--eval-results", flags.eval_results, nullptr},
                              {"--traces", flags.traces,
                               [&flags](const Results& /*results*/, const VerdictSpool& verdicts,
                                        const Sink& sink) { WriteTraces(flags, verdicts, sink); }}};
  std::erase_if(outputs, [](const Output& output) { return output.path.empty(); });
  return outputs;
}

void RequireFreeFor(const Output& output, const Flags& flags) {
  RequireWritable(output.flag.c_str(), output.path, Content::kVerdicts, flags);
  for (const Output& other : OutputsOf(flags)) {
    if (other.flag != output.flag && IsSameOutput(output.path, other.path)) {
      throw InputError(
          fmt::format("{} and {} would both write {}", output.flag, other.flag, other.path));
    }
  }
}

void WriteEvalResults(const Output& output, const EvalResults& files, const Flags& flags,
                      const std::stop_token& stop) {
  for (const std::string& note : files.notes)
    std::cerr << "assay: --eval-results: " << note << '\n';
  if (files.by_level.size() == 1)
    return WriteOutput(output.path, files.by_level.begin()->second, stop);
  if (IsStandardOutput(output.path) || IsStream(output.path))
    throw ServiceError("--eval-results needs a file for each level, so it cannot be " +
                       output.path);
  OutputWriter writer;
  for (const auto& file : files.by_level) {
    writer.Try([&] {
      fs::path target = output.path;
      if (file.first) {
        target = target.parent_path() / fmt::format("level_{}", *file.first) / target.filename();
        fs::create_directory(target.parent_path());
        RequireFreeFor({output.flag, target, nullptr}, flags);
      }
      WriteOutput(target, file.second, stop);
      std::cerr << "assay: --eval-results: each level has a file: " << Printable(target.string())
                << '\n';
    });
  }
  writer.ThrowIfAnyFailed();
}

}  // namespace

void RequireWritableOutputs(const Flags& flags) {
  for (const Output& output : OutputsOf(flags)) RequireFreeFor(output, flags);
  // Not every format has them.
  if (!flags.traces.empty()) WriteTraces(flags, VerdictSpool(), [](std::string_view /*line*/) {});
}

bool HasOutputs(const Flags& flags) { return !OutputsOf(flags).empty(); }

bool TakesStandardOutput(const Flags& flags) {
  return std::ranges::any_of(OutputsOf(flags), IsStandardOutput, &Output::path);
}

void WriteOutputs(const Flags& flags, const Results& results, const VerdictSpool& verdicts,
                  const std::string& summary, const std::stop_token& stop) {
  // What came before a stop is still written. One that comes later ends a long export.
  const bool stopped_before = stop.stop_requested();
  const auto write = [&](const Output& output, const Sink& sink) {
    int64_t pieces = 0;
    output.format(results, verdicts, [&](std::string_view piece) {
      if (++pieces > kPiecesAlwaysWritten && !stopped_before) ThrowIfStopped(stop);
      sink(piece);
    });
  };
  OutputWriter writer;
  writer.Try([&] { TakesStandardOutput(flags) ? void(std::cerr << summary) : Print(summary); });
  for (const Output& output : OutputsOf(flags)) {
    writer.Try([&] {
      if (output.format == nullptr)
        return WriteEvalResults(output, AsEvalResults(results, verdicts), flags, stop);
      WriteOutput(output.path, std::bind_front(write, output), stop);
    });
  }
  writer.ThrowIfAnyFailed();
}

}  // namespace assay::cli
