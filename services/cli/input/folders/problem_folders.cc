#include "cli/input/folders/problem_folders.h"

#include <filesystem>
#include <iterator>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/errors.h"
#include "cli/files/json_lines.h"
#include "cli/files/python_program.h"
#include "verdict/views/verdict_json.h"

namespace assay::cli {
namespace {

constexpr std::array kFormatMarkers{
#include "format_markers.inc"
};

PythonProgram FormatsProgram(const char* wanted, const std::vector<std::string>& paths) {
  PythonProgram program{.purpose = paths.front() + ": the problem",
                        .code = "from assay_formats._command import main; main(*sys.argv[1:])",
                        .arguments = paths};
  program.arguments.insert(program.arguments.begin(), {wanted, std::filesystem::current_path()});
  return program;
}

}  // namespace

bool IsProblemFolder(const std::string& path) {
  return std::ranges::any_of(kFormatMarkers, [&](const char* marker) {
    std::istringstream names(marker);
    return std::all_of(std::istream_iterator<std::string>(names), {}, [&](const std::string& name) {
      std::error_code absent;
      return !path.empty() && std::filesystem::exists(std::filesystem::path(path) / name, absent);
    });
  });
}

void AddProblems(const std::vector<std::string>& paths, const std::string& python,
                 BatchBuilder& batch) {
  RunPython(FormatsProgram("pairs", paths), python, batch.stop(), [&](const std::string& line) {
    const nlohmann::json fields = ParseObject(line, {.hint = "assay_formats wrote it"});
    const std::string place = fields.at("place");
    v1::Pair pair;
    FillFromJson(fields, pair);
    Within(place, [&] { batch.Add(std::move(pair), place); });
    return true;
  });
}

void ForEachTrace(const std::vector<std::string>& paths, const std::string& python,
                  const std::string& verdicts, const std::function<void(std::string_view)>& take) {
  if (std::ranges::none_of(paths, IsProblemFolder))
    throw InputError("--traces needs a problem's folder, such as one with a definition.json");
  PythonProgram program = FormatsProgram("traces", paths);
  program.input_path = verdicts;
  // What was paid for is written even after an interruption.
  RunPython(program, python, {}, [&](const std::string& line) {
    take(line);
    return true;
  });
}

}  // namespace assay::cli
