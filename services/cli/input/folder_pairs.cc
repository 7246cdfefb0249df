#include "cli/input/folder_pairs.h"

#include <spdlog/fmt/fmt.h>

#include <set>

#include "common/errors.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;
using TaskFiles = std::vector<const SourceFile*>;

// A task's folder is part of the name even when it is the one that was named.
fs::path NameInFolder(const fs::path& root, const fs::path& file) {
  const fs::path name = file.lexically_relative(root);
  return name.has_parent_path() ? name : fs::canonical(root).filename() / name;
}

bool HasWords(const std::string& text, const std::string& words) {
  const auto is_edge = [&](size_t at) {
    return at >= text.size() || std::isalnum(static_cast<unsigned char>(text[at])) == 0;
  };
  for (size_t at = text.find(words); at != std::string::npos; at = text.find(words, at + 1)) {
    if (is_edge(at - 1) && is_edge(at + words.size())) return true;
  }
  return false;
}

// Those with the longest name that is in `path`, so that leaky_relu_2 is not relu's.
TaskFiles NamedIn(const TaskFiles& tasks, const std::string& path) {
  TaskFiles named;
  size_t longest = 1;
  for (const SourceFile* task : tasks) {
    std::string name = BareName(task->path);
    if (name.empty()) name = task->path.parent_path().filename();
    if (name.size() < longest || !HasWords(path, name)) continue;
    if (std::exchange(longest, name.size()) < name.size()) named.clear();
    named.push_back(task);
  }
  return named;
}

// Sakana keeps a task's backward pass in files of its own, which no audit can call.
bool IsBackwardPass(const SourceFile& file) {
  return file.path.filename() == "backward.cu" || file.path.filename() == "func_backward.py" ||
         (file.is_cuda() && file.path.parent_path().filename() == "backward");
}

class TaskIndex {
 public:
  TaskIndex(fs::path root, const std::vector<SourceFile>& sources) : root_(std::move(root)) {
    for (const SourceFile& file : sources) {
      if (!file.is_task || IsBackwardPass(file)) continue;
      by_folder_[FolderOf(file)].push_back(&file);
      all_.push_back(&file);
    }
  }

  [[nodiscard]] TaskFiles For(const SourceFile& candidate) const {
    for (fs::path folder = FolderOf(candidate);; folder = folder.parent_path()) {
      if (const auto here = by_folder_.find(folder); here != by_folder_.end()) {
        TaskFiles tasks = Suited(here->second, candidate);
        if (TaskFiles named = NamedIn(tasks, PathOf(candidate)); !named.empty()) return named;
        if (tasks.size() > 1 && !candidate.has_kernel) return {};
        if (!tasks.empty()) return tasks;
      }
      if (folder.empty() || !candidate.has_kernel) break;
    }
    return NamedIn(Suited(all_, candidate), PathOf(candidate));
  }

 private:
  static TaskFiles Suited(TaskFiles tasks, const SourceFile& candidate) {
    if (candidate.is_cuda())
      std::erase_if(tasks, [](const SourceFile* task) { return !task->is_functional; });
    return tasks;
  }
  [[nodiscard]] fs::path PathOf(const SourceFile& file) const {
    return file.path.lexically_relative(root_);
  }
  [[nodiscard]] fs::path FolderOf(const SourceFile& file) const {
    return PathOf(file).parent_path();
  }

  fs::path root_;
  std::map<fs::path, TaskFiles> by_folder_;
  TaskFiles all_;
};

std::string TaskInFolder(const fs::path& root, const fs::path& reference) {
  const std::string name = BareName(reference);
  if (name.empty()) return NameInFolder(root, reference).parent_path();
  return reference.lexically_relative(root).replace_filename(name);
}

}  // namespace

std::string IdInFolder(const fs::path& root, const fs::path& file) {
  return NameInFolder(root, file).replace_extension();
}

std::vector<FilePair> PairsBesideReferences(const fs::path& root) {
  std::set<fs::path> candidates;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    const fs::path& file = entry.path();
    const std::string name = file.filename();
    const bool private_file = name.starts_with(".") || name.starts_with("_");
    if (file.extension() == ".py" && name != kReferenceFile && !private_file &&
        fs::exists(file.parent_path() / kReferenceFile)) {
      candidates.insert(file);
    }
  }
  std::vector<FilePair> pairs;
  for (const fs::path& file : candidates) {
    const fs::path reference = file.parent_path() / kReferenceFile;
    pairs.push_back({IdInFolder(root, file), TaskInFolder(root, reference), reference, file});
  }
  return pairs;
}

std::vector<FilePair> PairsByContent(const fs::path& root, const std::vector<SourceFile>& sources) {
  const TaskIndex index(root, sources);
  std::vector<FilePair> pairs;
  for (const SourceFile& file : sources) {
    if (file.is_task || IsBackwardPass(file)) continue;
    const TaskFiles tasks = index.For(file);
    if (tasks.empty()) continue;
    if (tasks.size() > 1) {
      throw InputError(fmt::format(
          "{}: its reference may be {} or {}; put the reference's name in its own, or name the two "
          "files",
          file.path.string(), tasks[0]->path.string(), tasks[1]->path.string()));
    }
    const fs::path& reference = tasks[0]->path;
    pairs.push_back(
        {IdInFolder(root, file.path), TaskInFolder(root, reference), reference, file.path});
  }
  // Beside relu_v2.py, softmax_v1.py is not a candidate for relu_ref.py.
  const auto bears_name = [&](const FilePair& pair) {
    const std::string name = BareName(pair.reference);
    return !name.empty() && HasWords(pair.candidate.lexically_relative(root), name);
  };
  std::set<fs::path> named;
  for (const FilePair& pair : pairs) {
    if (bears_name(pair)) named.insert(pair.reference);
  }
  std::erase_if(pairs, [&](const FilePair& pair) {
    return named.contains(pair.reference) && !bears_name(pair);
  });
  return pairs;
}

}  // namespace assay::cli
