// A private temporary folder.
#pragma once

#include <filesystem>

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
};

}  // namespace assay::sandbox
