// Which of a folder's files are the user's sources.
#include <algorithm>
#include <list>
#include <set>

#include "cli/input/folders/source_file.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

// Empty if it is not.
std::string WhyPassedOver(const fs::path& path, bool is_folder) {
  const std::string name = path.filename();
  if (name.starts_with(".")) return "it is hidden";
  if (!is_folder) return name.starts_with("_") ? "its name starts with _" : "";
  if (fs::canonical(path.parent_path()).string().starts_with((fs::canonical(path) / "").string()))
    return "it is a link to a folder above it";
  // What venv, conda and pip leave in a folder, whatever its name.
  const auto is_mark = [](const fs::path& entry) {
    return entry.filename() == "pyvenv.cfg" || entry.filename() == "conda-meta" ||
           entry.extension() == ".dist-info";
  };
  const bool has_packages = name == "site-packages" || name == "dist-packages" ||
                            std::ranges::any_of(fs::directory_iterator(path), is_mark);
  return has_packages ? "it holds installed packages" : "";
}

bool HasSources(const fs::path& folder) {
  constexpr auto kOptions = fs::directory_options::skip_permission_denied;
  return std::ranges::any_of(fs::recursive_directory_iterator(folder, kOptions),
                             HasSourceExtension);
}

// Returns its subfolders.
std::set<fs::path> ListEntries(const fs::path& folder, std::set<fs::path>& sources,
                               PassedOver& passed_over) {
  std::set<fs::path> folders;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    std::error_code broken;
    const bool is_folder = fs::is_directory(path, broken);
    const bool only_marks_a_package = path.stem() == "__init__" && !SourceFile(path).has_kernel;
    if (!is_folder && (!HasSourceExtension(path) || only_marks_a_package)) {
      if (broken) passed_over[path] = "it leads nowhere: " + broken.message();
    } else if (const std::string why = WhyPassedOver(path, is_folder); why.empty()) {
      (is_folder ? folders : sources).insert(path);
    } else if (!is_folder || HasSources(path)) {
      passed_over[path] = why;
    }
  }
  return folders;
}

}  // namespace

std::vector<fs::path> SourcesIn(const fs::path& root, PassedOver* passed_over) {
  std::set<fs::path> sources;
  PassedOver others;
  std::map<fs::path, fs::path> names;
  for (std::list<fs::path> waiting{root}; !waiting.empty(); waiting.pop_front()) {
    const auto [first, is_new] = names.emplace(fs::canonical(waiting.front()), waiting.front());
    if (!is_new) {
      others[waiting.front()] = "it is the same folder as " + first->second.string();
      continue;
    }
    // Links wait for all else, so that a folder is read under its own name.
    for (const fs::path& folder : ListEntries(waiting.front(), sources, others))
      waiting.insert(fs::is_symlink(folder) ? waiting.end() : std::next(waiting.begin()), folder);
  }
  if (passed_over != nullptr) *passed_over = std::move(others);
  return {sources.begin(), sources.end()};
}

}  // namespace assay::cli
