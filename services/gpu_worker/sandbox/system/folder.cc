#include "gpu_worker/sandbox/system/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string_view>

namespace assay::sandbox {
namespace {

using wire::Descriptor;

// Each level holds descriptors, so what lies deeper is moved to the top for the next pass.
constexpr int kLevelsAPass = 16;

class Remover {
 public:
  explicit Remover(const Descriptor& top) : top_(top) {}

  void Run() {
    do {
      moved_ = false;
      Empty(top_, 0);
    } while (moved_);
  }

 private:
  void Empty(const Descriptor& folder, int depth) {
    ForEachName(folder, [&](const char* name) {
      if (unlinkat(folder.get(), name, 0) == 0) return;
      const Descriptor inner = OpenOwnFolder(folder.get(), name);
      if (inner.get() < 0) return;
      if (depth == kLevelsAPass) return MoveToTop(folder, name);
      Empty(inner, depth + 1);
      unlinkat(folder.get(), name, AT_REMOVEDIR);
    });
  }

  void MoveToTop(const Descriptor& folder, const char* name) {
    while (renameat(folder.get(), name, top_.get(), std::to_string(next_name_++).c_str()) != 0) {
      if (errno != EEXIST && errno != ENOTEMPTY && errno != ENOTDIR) return;
    }
    moved_ = true;
  }

  const Descriptor& top_;
  int64_t next_name_ = 0;
  bool moved_ = false;
};

}  // namespace

Descriptor OpenOwnFolder(int parent, const char* name) {
  const Descriptor place(openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat facts {};
  if (place.get() < 0 || fstat(place.get(), &facts) != 0) return {};
  // Through the descriptor, since the name may be a link by now.
  if ((facts.st_mode & S_IRWXU) != S_IRWXU)
    chmod(("/proc/self/fd/" + std::to_string(place.get())).c_str(), S_IRWXU);
  return Descriptor(openat(place.get(), ".", O_RDONLY | O_CLOEXEC));
}

void ForEachName(const Descriptor& folder, const std::function<void(const char*)>& visit) {
  const int own = openat(folder.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (own < 0) return;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(own), closedir);
  if (!listing) {
    close(own);
    return;
  }
  while (const dirent* entry = readdir(listing.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") visit(entry->d_name);
  }
}

void EmptyFolder(const Descriptor& folder) { Remover(folder).Run(); }

}  // namespace assay::sandbox
