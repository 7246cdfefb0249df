#include "cli/input/source_paths.h"

#include <spdlog/fmt/fmt.h>

#include <set>

#include "cli/input/folder_pairs.h"
#include "cli/input/kernelbench_run.h"
#include "common/errors.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

// A candidate may look like a task too. Of two files the first is then the reference, but more
// could be several pairs.
fs::path ReferenceAmong(const std::vector<fs::path>& files) {
  std::vector<fs::path> tasks;
  std::ranges::copy_if(files, std::back_inserter(tasks), [](const fs::path& file) {
    return file.filename() == kReferenceFile ||
           (!IsRunKernel(file) && SourceFile::Survey(file).is_task);
  });
  const auto is_named = [](const fs::path& file) { return file.filename() == kReferenceFile; };
  if (std::ranges::count_if(tasks, is_named) == 1) return *std::ranges::find_if(tasks, is_named);
  if (tasks.size() > 1 && files.size() > 2) {
    throw InputError(fmt::format("{} and {} both look like references; name one, or their folder",
                                 tasks[0].string(), tasks[1].string()));
  }
  if (!tasks.empty()) return tasks.front();
  const bool may_be_first =
      !files.empty() && files[0].extension() == ".py" && !IsRunKernel(files[0]);
  return may_be_first ? files[0] : "";
}

std::vector<fs::path> Matching(std::vector<fs::path> files, bool (*matches)(const fs::path&)) {
  std::erase_if(files, std::not_fn(matches));
  return files;
}

void NoteUnpaired(const std::vector<fs::path>& files, const std::vector<FilePair>& pairs,
                  BatchBuilder& batch) {
  std::set<fs::path> paired;
  for (const FilePair& pair : pairs) paired.insert({pair.reference, pair.candidate});
  for (const fs::path& file : files) {
    if (paired.contains(file) || access(file.c_str(), R_OK) != 0) continue;
    const SourceFile source = SourceFile::Survey(file);
    if (source.has_kernel) batch.LeaveOut(file, "it was matched with no reference");
    // A run needs only some of KernelBench's problems.
    if (source.is_task && !IsProblem(file))
      batch.LeaveOut(file, "it looks like a task, and has no candidate");
  }
}

}  // namespace

SourcePaths::SourcePaths(const std::vector<fs::path>& paths, const std::string& problems) {
  for (const fs::path& path : paths) {
    const bool is_folder = fs::is_directory(path);
    if (!is_folder) files_.push_back(path);
    for (const fs::path& file : is_folder ? SourcesIn(path) : std::vector{path}) {
      has_run_ |= IsRunKernel(file);
      if (is_folder && IsProblem(file)) problems_.push_back(file);
    }
  }
  if (!problems.empty()) {
    problems_ = Matching(SourcesIn(problems), IsProblem);
    if (problems_.empty())
      throw InputError(problems + ": it has no such file as level1/19_ReLU.py");
  }
  reference_ = ReferenceAmong(files_);
}

void SourcePaths::RequireReferenceUsed() const {
  if (reference_.empty() || is_reference_used_) return;
  throw InputError(reference_.string() + ": name a reference and then its candidates");
}

void SourcePaths::Add(const fs::path& path, BatchBuilder& batch) {
  fs::is_directory(path) ? AddFolder(path, batch) : AddFile(path, batch);
}

FilePair SourcePaths::WithReference(std::string id, const fs::path& file) {
  if (reference_.empty()) throw InputError(file.string() + ": name its reference, a .py file, too");
  is_reference_used_ = true;
  return {std::move(id), TaskNameOf(reference_), reference_, file};
}

void SourcePaths::AddFile(const fs::path& file, BatchBuilder& batch) {
  if (file == reference_) return;
  if (reference_.empty() && IsRunKernel(file))
    return AddFilePair(PairsOfRun(file.parent_path(), {file}, problems_).front(), batch);
  const auto is_namesake = [&](const fs::path& other) {
    return other != reference_ && other.stem() == file.stem();
  };
  const bool stem_will_do = std::ranges::count_if(files_, is_namesake) == 1;
  AddFilePair(WithReference(stem_will_do ? file.stem() : file.lexically_normal(), file), batch);
}

std::vector<FilePair> SourcePaths::PairsIn(const fs::path& root,
                                           const std::vector<SourceFile>& sources) {
  // A reference that was named without a candidate is for the folders, whose files may echo it.
  const bool for_folders = !reference_.empty() && files_.size() == 1;
  std::vector<FilePair> pairs =
      for_folders ? std::vector<FilePair>() : PairsByContent(root, sources);
  if (!pairs.empty() || reference_.empty()) return pairs;
  for (const SourceFile& file : sources) {
    if (!fs::equivalent(file.path, reference_))
      pairs.push_back(WithReference(IdInFolder(root, file.path), file.path));
  }
  return pairs;
}

void SourcePaths::AddFolder(const fs::path& root, BatchBuilder& batch) {
  const std::vector<fs::path> files = SourcesIn(root);
  std::vector<FilePair> pairs = PairsBesideReferences(root);
  if (pairs.empty()) {
    if (const std::vector<fs::path> kernels = Matching(files, IsRunKernel); !kernels.empty()) {
      pairs = PairsOfRun(root, kernels, problems_);
    } else {
      std::vector<SourceFile> sources;
      std::ranges::transform(files, std::back_inserter(sources), SourceFile::Survey);
      pairs = PairsIn(root, sources);
    }
  }
  if (pairs.empty() && has_run_ && std::ranges::any_of(files, IsProblem)) return;
  if (pairs.empty()) {
    const auto is_cuda = [](const fs::path& file) { return file.extension() == ".cu"; };
    throw InputError(root.string() +
                     (std::ranges::any_of(files, is_cuda)
                          ? ": its .cu files need a reference whose forward takes `fn`"
                          : ": it has no candidate with a reference, such as a reference.py; if "
                            "tasks and kernels lie apart, name the folder that holds both"));
  }
  for (const FilePair& pair : pairs) AddFilePair(pair, batch);
  NoteUnpaired(files, pairs, batch);
}

bool IsSourceUnder(const std::string& folder, const std::string& file) {
  std::error_code absent;
  const fs::path path = fs::canonical(file, absent);
  if (absent || !HasSourceExtension(path)) return false;
  for (fs::path above = path; above.has_relative_path();) {
    above = above.parent_path();
    if (!fs::equivalent(above, folder, absent)) continue;
    return fs::exists(path.parent_path() / kReferenceFile, absent) ||
           PairsBesideReferences(folder).empty();
  }
  return false;
}

}  // namespace assay::cli
