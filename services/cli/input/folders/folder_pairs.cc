#include "cli/input/folders/source_file.h"

#include <spdlog/fmt/fmt.h>

#include <set>

#include "base/errors.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;
using TaskFiles = std::vector<const SourceFile*>;
// By folder.
using TaskIndex = std::map<fs::path, TaskFiles>;

FilePair PairInFolder(const fs::path& root, const TaskFiles& tasks, const fs::path& candidate) {
  const auto& [reference, name] = std::tie(tasks[0]->path, tasks[0]->bare_name);
  if (tasks.size() > 1) {
    throw InputError(
        fmt::format("{}: its reference may be {} or {}; put the reference's name in its own, or "
                    "name the two files",
                    candidate.string(), reference.string(), tasks[1]->path.string()));
  }
  const fs::path task = name.empty() ? NameInFolder(root, reference).parent_path()
                                     : reference.lexically_relative(root).replace_filename(name);
  return {NameInFolder(root, candidate).replace_extension(), task, reference, candidate};
}

bool HasWords(const std::string& path, const std::string& name) {
  const auto words = [](const std::string& text) {
    std::string spaced = " " + LowerCase(text) + " ";
    std::ranges::replace_if(
        spaced, [](unsigned char byte) { return std::ispunct(byte); }, ' ');
    return spaced;
  };
  return !name.empty() && words(path).find(words(name)) != std::string::npos;
}

// Sakana keeps a task's backward pass in files of its own, which no audit can call.
bool IsBackwardPass(const SourceFile& file) {
  return file.path.filename() == "backward.cu" || file.path.filename() == "func_backward.py" ||
         (file.is_cuda && file.path.parent_path().filename() == "backward");
}

// Those with the longest name that is in `path`, so that leaky_relu_2 is not relu's.
TaskFiles NamedIn(const TaskFiles& tasks, const std::string& path) {
  std::map<size_t, TaskFiles> by_length{{0, {}}};
  for (const SourceFile* task : tasks) {
    std::string name = task->bare_name;
    if (name.empty()) name = task->path.parent_path().filename();
    if (HasWords(path, name)) by_length[name.size()].push_back(task);
  }
  return by_length.rbegin()->second;
}

TaskFiles TasksFor(const SourceFile& candidate, const fs::path& path, TaskIndex& index,
                   const TaskFiles& all) {
  const auto suited = [&](TaskFiles tasks) {
    std::erase_if(tasks,
                  [&](const auto* task) { return candidate.is_cuda && !task->is_functional; });
    return tasks;
  };
  for (fs::path folder = path.parent_path();; folder = folder.parent_path()) {
    const TaskFiles here = suited(index[folder]);
    if (TaskFiles named = NamedIn(here, path); !named.empty()) return named;
    if (!here.empty()) return here.size() == 1 || candidate.has_kernel ? here : TaskFiles();
    if (folder.empty() || !candidate.has_kernel) return NamedIn(suited(all), path);
  }
}

}  // namespace

fs::path NameInFolder(const fs::path& root, const fs::path& file) {
  const fs::path name = file.lexically_relative(root);
  return name.has_parent_path() ? name : fs::canonical(root).filename() / name;
}

std::vector<FilePair> PairsBesideReferences(const fs::path& root, const SourceFiles& sources) {
  TaskIndex references;
  // Libraries have modules of that name too.
  const bool has_tasks = std::ranges::any_of(sources, &SourceFile::names_inputs);
  for (const SourceFile& file : sources) {
    if (file.is_reference && (file.names_inputs || !has_tasks))
      references[file.path.parent_path()].push_back(&file);
  }
  std::vector<FilePair> pairs;
  for (const SourceFile& file : sources) {
    const fs::path folder = file.path.parent_path();
    if (!file.is_cuda && !file.is_reference && references.contains(folder))
      pairs.push_back(PairInFolder(root, references[folder], file.path));
  }
  return pairs;
}

std::vector<FilePair> PairsByContent(const fs::path& root, const SourceFiles& sources) {
  TaskIndex index;
  TaskFiles all;
  for (const SourceFile& file : sources) {
    if (file.is_task && !IsBackwardPass(file))
      index[file.path.lexically_relative(root).parent_path()].push_back(all.emplace_back(&file));
  }
  std::vector<FilePair> pairs;
  std::set<fs::path> namesakes;
  for (const SourceFile& file : sources) {
    if (file.is_task || IsBackwardPass(file)) continue;
    const fs::path path = file.path.lexically_relative(root);
    const TaskFiles tasks = TasksFor(file, path, index, all);
    if (tasks.empty()) continue;
    pairs.push_back(PairInFolder(root, tasks, file.path));
    if (HasWords(path, tasks[0]->bare_name)) namesakes.insert({tasks[0]->path, file.path});
  }
  // Beside relu_v2.py, softmax_v1.py is not a candidate for relu_ref.py.
  std::erase_if(pairs, [&](const FilePair& pair) {
    return namesakes.contains(pair.reference) && !namesakes.contains(pair.candidate);
  });
  return pairs;
}

}  // namespace assay::cli
