// Python and CUDA files, and what each seems to be.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "cli/input/batch_builder.h"

namespace assay::cli {

// Two files that make a pair.
struct FilePair {
  std::string id;
  std::string task;
  std::filesystem::path reference;
  std::filesystem::path candidate;
};

// Throws InputError with file and cause.
void AddFilePair(const FilePair& files, BatchBuilder& batch);

struct SourceFile {
  // Throws InputError if it cannot be read.
  static SourceFile Survey(const std::filesystem::path& path);

  [[nodiscard]] bool is_cuda() const { return path.extension() == ".cu"; }

  std::filesystem::path path;
  // It has `get_inputs`, and no kernel.
  bool is_task = false;
  // A task whose `forward` takes the function to call, as a CUDA candidate needs.
  bool is_functional = false;
  bool has_kernel = false;
};

bool HasSourceExtension(const std::filesystem::path& path);

// Sorted, at any depth, without hidden folders and without files that start with "." or "_".
std::vector<std::filesystem::path> SourcesIn(const std::filesystem::path& folder);

// Whether Python code has a class or function of that name at its top level.
bool Defines(std::string_view code, const std::string& name);
bool DefinesClass(std::string_view code, const std::string& name);

// A reference's file name without such words as "ref", which may leave nothing.
std::string BareName(const std::filesystem::path& reference);
// That, or else its folder's name.
std::string TaskNameOf(const std::filesystem::path& reference);

}  // namespace assay::cli
