// Python and CUDA files, and what each seems to be. Letter case does not count in their names.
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

}  // namespace assay::cli
