// A KernelBench run: its kernels' problems, and its precision.
#include "cli/input/folders/source_file.h"

#include <spdlog/fmt/fmt.h>
#include <yaml-cpp/yaml.h>

#include <set>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/files/small_files.h"
#include "cli/files/kernelbench_names.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

KernelBenchNumbers NumbersOf(const fs::path& file) { return NumbersIn(LowerCase(file.filename())); }

}  // namespace

std::vector<FilePair> PairsOfRun(const fs::path& root, const SourceFiles& sources,
                                 const SourceFiles& problems) {
  std::set<std::tuple<fs::path, int, int, int, fs::path>> kernels;
  std::set<int> levels;
  for (const SourceFile& file : sources) {
    if (!file.is_run_kernel) continue;
    const auto [level, problem, sample] = NumbersOf(file.path);
    kernels.emplace(file.path.parent_path(), *level, *problem, *sample, file.path);
    levels.insert(*level);
  }
  std::map<std::pair<std::optional<int>, int>, std::set<fs::path>> by_numbers;
  for (const SourceFile& file : problems) {
    const fs::path folder = fs::canonical(fs::absolute(file.path).parent_path());
    const std::optional<int> level = NumbersOf(file.path.parent_path()).level;
    by_numbers[{level ? level : NumbersOf(folder).level, std::stoi(file.path.stem())}].insert(
        folder / file.path.filename());
  }
  std::vector<FilePair> pairs;
  for (const auto& [folder, level, problem, sample, kernel] : kernels) {
    std::set<fs::path> found = by_numbers[{level, problem}];
    if (found.empty() && levels.size() == 1) found = by_numbers[{std::nullopt, problem}];
    if (found.empty()) {
      throw InputError(
          fmt::format("{}: there is no level{}/{}_NAME.py among the problems; name their folder "
                      "with --problems",
                      kernel.string(), level, problem));
    }
    if (found.size() > 1) {
      throw InputError(
          fmt::format("{}: its problem may be {} or {}; name one version with --problems",
                      kernel.string(), found.begin()->string(), found.rbegin()->string()));
    }
    const std::string task = KernelBenchTaskName(std::to_string(level), std::to_string(problem));
    const std::string name = KernelBenchSampleName(task, std::to_string(sample));
    pairs.push_back(
        {kernel.lexically_relative(root).replace_filename(name), task, *found.begin(), kernel});
  }
  return pairs;
}

std::string PrecisionIn(const fs::path& config) try {
  const YAML::Node settings = YAML::Load(ReadSmallFile(config));
  if (!settings.IsMap() && !settings.IsNull())
    throw YAML::Exception(settings.Mark(), "it is not a mapping of settings");
  std::string precision;
  for (const auto& setting : settings) {
    if (LowerCase(setting.first.Scalar()) != "precision" || setting.second.IsNull()) continue;
    if (!precision.empty()) throw YAML::Exception(setting.first.Mark(), "a second precision");
    precision = setting.second.Scalar();
    if (std::ranges::count(kPrecisions, precision) > 0) continue;
    throw YAML::Exception(setting.first.Mark(),
                          fmt::format("the precision {:?} is not one of {}", precision,
                                      fmt::join(kPrecisions, ", ")));
  }
  return precision;
} catch (const YAML::Exception& error) {
  throw InputError(fmt::format("{}:{}: {}; mend it, or pass --precision", config.string(),
                               std::max(error.mark.line, 0) + 1, error.msg));
}

}  // namespace assay::cli
