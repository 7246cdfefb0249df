#include "cli/input/read_pairs.h"

#include <nlohmann/json.hpp>
#include <set>

#include "cli/input/input_file.h"
#include "cli/input/source_paths.h"
#include "cli/input/table_pairs.h"
#include "common/errors.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

bool IsFolderOrSource(const std::string& path) {
  if (path == kStandardInput) return false;
  if (fs::is_directory(path)) return true;
  if (!HasSourceExtension(path)) return false;
  if (!fs::is_regular_file(path)) return true;
  // No program starts with a brace, so this is JSON under an odd name.
  ByteReader bytes(path, path, {});
  bytes.SkipSpace();
  return !bytes.Peek().starts_with('{');
}

}  // namespace

InputBatch ReadPairs(const std::vector<std::string>& paths, const InputOptions& options,
                     const std::string& python, const std::stop_token& stop) try {
  std::vector<fs::path> sources;
  std::ranges::copy_if(paths, std::back_inserter(sources), IsFolderOrSource);
  SourcePaths source_paths(sources, options.problems);
  BatchBuilder batch(options, stop);
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    if (std::ranges::count(sources, fs::path(path)) > 0) {
      source_paths.Add(path, batch);
      continue;
    }
    AddTable(path, python, batch);
    // Rows without ids were numbered on, and would be audited twice.
    if (!seen.insert(fs::absolute(path).lexically_normal()).second)
      throw InputError(path + ": it is named twice");
  }
  source_paths.RequireReferenceUsed();
  return std::move(batch).Finish();
} catch (const fs::filesystem_error& error) {
  throw InputError(error.path1().empty() ? error.what()
                                         : error.path1().string() + ": " + error.code().message());
}

std::string AsPlainLine(const v1::Pair& pair) {
  nlohmann::ordered_json line{{"id", pair.id()}};
  if (!pair.task().empty()) line["task"] = pair.task();
  if (!pair.entry_point().empty()) line["entry_point"] = pair.entry_point();
  if (!pair.candidate_entry_point().empty())
    line["candidate_entry_point"] = pair.candidate_entry_point();
  line["reference"] = pair.reference();
  line["candidate"] = pair.candidate();
  return line.dump(-1, ' ', /*ensure_ascii=*/true) + '\n';
}

}  // namespace assay::cli
