// Pairs up the folders and source files that a command names.
#pragma once

#include "cli/input/source_file.h"

namespace assay::cli {

// A reference named in one path may serve the candidates in another, so all are looked at first.
// Methods throw InputError with file and cause, or std::filesystem::filesystem_error.
class SourcePaths {
 public:
  SourcePaths(const std::vector<std::filesystem::path>& paths, const std::string& problems);

  // Adds the candidates of one of the paths. A reference or a folder of problems has none.
  void Add(const std::filesystem::path& path, BatchBuilder& batch);
  // After all were added.
  void RequireReferenceUsed() const;

 private:
  void AddFile(const std::filesystem::path& file, BatchBuilder& batch);
  void AddFolder(const std::filesystem::path& root, BatchBuilder& batch);
  [[nodiscard]] std::vector<FilePair> PairsIn(const std::filesystem::path& root,
                                              const std::vector<SourceFile>& sources);
  [[nodiscard]] FilePair WithReference(std::string id, const std::filesystem::path& file);

  // The files that were named one by one, and the task among them.
  std::vector<std::filesystem::path> files_;
  std::filesystem::path reference_;
  std::vector<std::filesystem::path> problems_;
  bool is_reference_used_ = false;
  bool has_run_ = false;
};

// Whether `file` is a task or a candidate at some depth in `folder`.
bool IsSourceUnder(const std::string& folder, const std::string& file);

}  // namespace assay::cli
