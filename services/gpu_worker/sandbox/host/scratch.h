// A private temporary folder.
#pragma once

#include <filesystem>

#include "base/files/descriptor.h"

namespace assay::sandbox {

class Scratch {
 public:
  // Makes a new folder in `parent` that only this user can enter.
  explicit Scratch(const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  // Removes it with all that was left in it, following no link.
  ~Scratch();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  // Locked, to show that its owner lives.
  wire::Descriptor folder_;
};

// Removes this user's Scratch folders in `parent` whose process has died, and returns how many.
// Safe beside live ones. Does nothing on a network file system, where it could not tell.
int RemoveAbandonedScratch(
    const std::filesystem::path& parent = std::filesystem::temp_directory_path());

}  // namespace assay::sandbox
