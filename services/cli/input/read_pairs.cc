#include "cli/input/read_pairs.h"

#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "cli/files/input_file.h"
#include "cli/files/json_lines.h"
#include "cli/files/kernelbench_names.h"
#include "cli/input/folders/problem_folders.h"
#include "cli/input/folders/source_file.h"
#include "cli/input/tables/table_rows.h"
#include "verdict/views/verdict_json.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

struct SourceFolder {
  explicit SourceFolder(const fs::path& root) {
    for (const fs::path& file : SourcesIn(root, &passed_over)) sources.emplace_back(file);
  }

  SourceFiles sources;
  PassedOver passed_over;
};

std::string WhyNoPairs(const SourceFolder& folder) {
  std::string cause = std::ranges::any_of(folder.sources, &SourceFile::is_cuda)
                          ? "its .cu files need a reference whose forward takes `fn`"
                          : "it has no candidate with a reference, such as a reference.py; if "
                            "tasks and kernels lie apart, name the folder that holds both";
  for (const auto& [path, why] : folder.passed_over)
    cause += fmt::format("; {} is left out, since {}", path.string(), why);
  return Clipped(cause, 1000);
}

SourceFiles Matching(SourceFiles files, bool SourceFile::*is_wanted) {
  std::erase_if(files, std::not_fn(is_wanted));
  return files;
}

bool IsSource(const std::string& path) {
  // No program starts with a brace, so that is JSON under an odd name.
  return HasSourceExtension(path) &&
         (!fs::is_regular_file(path) || ByteReader(path, path, {}).PeekPastSpace() != '{');
}

bool IsProblemOfALevel(const SourceFile& file) {
  return file.is_problem && NumbersIn(LowerCase(file.path.parent_path().filename())).level;
}

// A candidate may look like a task too. Of two files the first is then the reference, but more
// could be several pairs.
std::optional<SourceFile> ReferenceAmong(const SourceFiles& files) {
  SourceFiles tasks = Matching(files, &SourceFile::is_reference);
  if (tasks.empty()) tasks = Matching(files, &SourceFile::is_task);
  if (tasks.size() > 1 && files.size() > 2) {
    throw InputError(fmt::format("{} and {} both look like references; name one, or their folder",
                                 tasks[0].path.string(), tasks[1].path.string()));
  }
  if (!tasks.empty()) return tasks[0];
  if (files.empty() || files[0].is_cuda || files[0].is_run_kernel) return std::nullopt;
  return files[0];
}

// A reference named in one path may serve the candidates in another, so all are looked at first.
class SourcePaths {
 public:
  SourcePaths(const std::vector<std::string>& paths, BatchBuilder& batch) : batch_(batch) {
    SourceFiles all;
    for (const std::string& path : paths) {
      if (path != kStandardInput && fs::is_directory(path)) {
        std::ranges::copy(folders_.try_emplace(path, path).first->second.sources,
                          std::back_inserter(all));
      } else if (IsSource(path)) {
        files_.emplace_back(path);
      }
    }
    has_run_ = std::ranges::any_of(all, &SourceFile::is_run_kernel) ||
               std::ranges::any_of(files_, &SourceFile::is_run_kernel);
    const std::string& problems = batch.options().problems;
    problems_ =
        Matching(problems.empty() ? all : SourceFolder(problems).sources, &SourceFile::is_problem);
    if (!problems.empty() && problems_.empty())
      throw InputError(problems + ": it has no such file as level1/19_ReLU.py");
    reference_ = ReferenceAmong(files_);
  }

  // Returns false if it is neither a folder nor a source file.
  bool Add(const std::string& path) {
    const auto file = std::ranges::find(files_, fs::path(path), &SourceFile::path);
    if (file != files_.end()) AddFile(*file);
    if (folders_.contains(path)) AddFolder(path, folders_.at(path));
    return file != files_.end() || folders_.contains(path);
  }

  void RequireReferenceUsed() const {
    if (reference_ && !used_.contains(reference_->path))
      throw InputError(reference_->path.string() + ": name a reference and then its candidates");
  }

 private:
  void AddFile(const SourceFile& file) {
    const fs::path& path = file.path;
    if (!reference_ && file.is_run_kernel)
      return AddPair(PairsOfRun(path.parent_path(), {file}, problems_)[0]);
    if (!reference_) throw InputError(path.string() + ": name its reference, a .py file, too");
    if (path == reference_->path) return;
    const auto namesakes = std::ranges::count_if(files_, [&](const SourceFile& other) {
      return other.path != reference_->path && other.path.stem() == path.stem();
    });
    AddPair(WithReference(namesakes == 1 ? path.stem() : path.lexically_normal(), path));
  }

  void AddFolder(const fs::path& root, const SourceFolder& folder) {
    const auto& [sources, passed_over] = folder;
    const bool has_problems = has_run_ && std::ranges::any_of(sources, &SourceFile::is_problem);
    std::vector<FilePair> pairs = PairsBesideReferences(root, sources);
    // One folder with a reference.py must not displace the pairs of another layout.
    std::set<fs::path> settled;
    for (const FilePair& pair : pairs) settled.insert(pair.reference.parent_path());
    SourceFiles rest = sources;
    std::erase_if(rest,
                  [&](const auto& file) { return settled.contains(file.path.parent_path()); });
    const bool is_run = std::ranges::any_of(rest, [&](const SourceFile& file) {
      return file.is_run_kernel && fs::equivalent(file.path.parent_path(), root);
    });
    std::vector<FilePair> more;
    if (pairs.empty() || is_run) more = PairsOfRun(root, rest, problems_);
    // KernelBench's repository has pairs too, which are only the examples of its prompts.
    const bool is_kernelbench = has_problems && std::ranges::any_of(sources, IsProblemOfALevel);
    if (more.empty() && !is_kernelbench)
      more = pairs.empty() ? OtherPairsIn(root, rest) : PairsByContent(root, rest);
    pairs.insert(pairs.end(), more.begin(), more.end());
    if (pairs.empty() && !has_problems) throw InputError(root.string() + ": " + WhyNoPairs(folder));
    for (const FilePair& pair : pairs) AddPair(pair);
    for (const auto& [path, why] : passed_over) batch_.LeaveOut(path, why);
    for (const SourceFile& file : sources) {
      // A run needs only some of KernelBench's problems.
      if (used_.contains(file.path) || file.is_settings ||
          (has_run_ && file.is_problem && !file.has_kernel))
        continue;
      batch_.LeaveOut(file.path, file.is_task ? "it looks like a task, and has no candidate"
                                              : "it was matched with no reference");
    }
  }

  [[nodiscard]] std::vector<FilePair> OtherPairsIn(const fs::path& root,
                                                   const SourceFiles& sources) const {
    std::vector<FilePair> pairs;
    // A reference that was named without a candidate is for the folders, whose files may echo it.
    if (!reference_ || files_.size() > 1) pairs = PairsByContent(root, sources);
    if (!reference_ || !pairs.empty()) return pairs;
    for (const SourceFile& file : sources) {
      if (std::error_code absent; !fs::equivalent(file.path, reference_->path, absent))
        pairs.push_back(
            WithReference(NameInFolder(root, file.path).replace_extension(), file.path));
    }
    return pairs;
  }

  [[nodiscard]] FilePair WithReference(std::string id, const fs::path& file) const {
    std::string task = reference_->bare_name;
    if (task.empty()) task = fs::canonical(fs::absolute(reference_->path).parent_path()).filename();
    return {std::move(id), task, reference_->path, file};
  }

  std::string PrecisionFor(const fs::path& candidate) {
    const fs::path config = candidate.parent_path() / "generation_config.yaml";
    if (!has_run_ || !batch_.options().precision.empty() || !exists(fs::symlink_status(config)))
      return "";
    if (precisions_.contains(config)) return precisions_[config];
    const std::string precision = PrecisionIn(config);
    batch_.Note(config.string() + (precision.empty()
                                       ? ": it names no precision, so nothing is cast"
                                       : ": inputs and modules are cast to its " + precision));
    return precisions_[config] = precision;
  }

  void AddPair(const FilePair& files) {
    v1::Pair pair;
    pair.set_reference(ReadSource(files.reference));
    pair.set_candidate(ReadSource(files.candidate));
    if (IsUtf8(files.task)) pair.set_task(files.task);
    const std::string precision = PrecisionFor(files.candidate);
    used_.insert({files.reference, files.candidate});
    Within(files.candidate, [&] {
      if (!IsUtf8(files.id)) throw InputError("its name is not UTF-8 text");
      pair.set_id(files.id);
      batch_.Add(std::move(pair), files.candidate, precision);
    });
  }

  BatchBuilder& batch_;
  std::map<std::string, SourceFolder> folders_;
  // The files that were named one by one, and the task among them.
  SourceFiles files_;
  std::optional<SourceFile> reference_;
  SourceFiles problems_;
  bool has_run_ = false;
  std::set<fs::path> used_;
  // By the path of a run's config.
  std::map<fs::path, std::string> precisions_;
};

}  // namespace

InputBatch ReadPairs(const std::vector<std::string>& paths, const InputOptions& options,
                     const std::string& python, const std::stop_token& stop) try {
  BatchBuilder batch(options, stop);
  if (std::ranges::any_of(paths, IsProblemFolder)) {
    AddProblems(paths, python, batch);
    return std::move(batch).Finish();
  }
  SourcePaths sources(paths, batch);
  std::set<fs::path> tables;
  for (const std::string& path : paths) {
    if (sources.Add(path)) continue;
    AddTable(path, python, batch);
    // Rows without ids were numbered on, and would be audited twice.
    std::error_code is_pipe;
    const fs::path real = fs::canonical(path, is_pipe);
    if (!tables.insert(is_pipe ? fs::path(path) : real).second)
      throw InputError(path + ": it is named twice");
  }
  sources.RequireReferenceUsed();
  return std::move(batch).Finish();
} catch (const fs::filesystem_error& error) {
  throw InputError(error.path1().empty() ? error.what()
                                         : error.path1().string() + ": " + error.code().message());
}

std::string AsPlainLine(const v1::Pair& pair) {
  const nlohmann::ordered_json fields = AsJson(pair);
  nlohmann::ordered_json line;
  for (const auto& [name, text] : fields.items()) {
    if (!text.get_ref<const std::string&>().empty() && name != "reference" && name != "candidate")
      line[name] = text;
  }
  if (!pair.contract().empty()) line["contract"] = nlohmann::ordered_json::parse(pair.contract());
  // The code comes last, even if it is empty.
  line.update({{"reference", pair.reference()}, {"candidate", pair.candidate()}});
  return OnOneLine(line) + '\n';
}

}  // namespace assay::cli
