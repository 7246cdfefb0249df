// Python and CUDA files: what each seems to be, and which make pairs. Letter case does not count in
// their names.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/text.h"

namespace assay::cli {

// Two files that make a pair.
struct FilePair {
  std::string id;
  std::string task;
  std::filesystem::path reference;
  std::filesystem::path candidate;
};

struct SourceFile {
  // A file that cannot be read counts as empty, and is refused only if a pair needs it.
  explicit SourceFile(std::filesystem::path file);

  std::filesystem::path path;
  // Without its extension and such words as "ref", which may leave nothing.
  std::string bare_name;
  bool is_cuda;
  // Named reference.py, level_L_problem_P_sample_S_kernel.py, and P_Name.py.
  bool is_reference;
  bool is_run_kernel;
  bool is_problem;
  bool has_kernel;
  bool names_inputs;
  // It defines `get_inputs`, and has no kernel.
  bool is_task;
  // A task whose `forward` takes the function to call, as a CUDA candidate needs.
  bool is_functional;
  // It only imports and assigns, and so can be no kernel.
  bool is_settings;
};
using SourceFiles = std::vector<SourceFile>;

// What might have held more sources, and why it was not read.
using PassedOver = std::map<std::filesystem::path, std::string>;

// Sorted, at any depth, and through links. Throws std::filesystem::filesystem_error.
std::vector<std::filesystem::path> SourcesIn(const std::filesystem::path& root,
                                             PassedOver* passed_over = nullptr);

// Throws InputError with file and cause.
std::string ReadSource(const std::filesystem::path& path);

bool HasSourceExtension(const std::filesystem::path& path);

// Whether Python code has the name at its top level, after one of `keywords`, such as "class|def".
bool Defines(const std::string& code, const std::string& keywords, const std::string& name);

// These match the candidates in a folder with their references, or throw InputError if several fit.

// At any depth, each reference.py is the task of the other .py files beside it.
std::vector<FilePair> PairsBesideReferences(const std::filesystem::path& root,
                                            const SourceFiles& sources);

// Tells tasks from candidates by their text. A candidate's task is the nearest one in its own
// folder or above, and else the one whose name is in its own.
std::vector<FilePair> PairsByContent(const std::filesystem::path& root, const SourceFiles& sources);

// Its path from `root`, which starts with the root's name if it lies there.
std::filesystem::path NameInFolder(const std::filesystem::path& root,
                                   const std::filesystem::path& file);

// Of a KernelBench run's kernels among `sources`, which were found in `root`, in the order of their
// numbers. A problem's level is in its folder's name; one without serves a run of a single level.
std::vector<FilePair> PairsOfRun(const std::filesystem::path& root, const SourceFiles& sources,
                                 const SourceFiles& problems);

// Of a generation_config.yaml. Empty if it names none, as in older runs.
std::string PrecisionIn(const std::filesystem::path& config);

}  // namespace assay::cli
