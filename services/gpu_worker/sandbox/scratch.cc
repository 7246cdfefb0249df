#include "gpu_worker/sandbox/scratch.h"

#include <cstdlib>
#include <string>
#include <system_error>

namespace assay::sandbox {

Scratch::Scratch(const std::filesystem::path& parent) {
  std::string name = std::filesystem::absolute(parent / "assay-XXXXXX");
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(),
                            "making a folder in " + parent.string());
  }
  path_ = name;
}

Scratch::~Scratch() {
  namespace fs = std::filesystem;
  std::error_code error;
  // A job can make folders that their owner may not enter.
  for (fs::recursive_directory_iterator entry(path_, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    std::error_code ignored;
    if (entry->symlink_status(ignored).type() == fs::file_type::directory) {
      fs::permissions(entry->path(), fs::perms::owner_all, ignored);
    }
  }
  fs::remove_all(path_, error);
}

}  // namespace assay::sandbox
