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

// Calls `too_deep` with each folder that it does not enter.
void Empty(const Descriptor& folder, int depth,
           const std::function<void(const Descriptor& parent, const char* name)>& too_deep) {
  ForEachName(folder, [&](const char* name) {
    if (unlinkat(folder.get(), name, 0) == 0) return;
    const Descriptor inner = OpenOwnFolder(folder.get(), name);
    if (inner.get() < 0) return;
    if (depth == kLevelsAPass) return too_deep(folder, name);
    Empty(inner, depth + 1, too_deep);
    unlinkat(folder.get(), name, AT_REMOVEDIR);
  });
}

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

void EmptyFolder(const Descriptor& folder) {
  int64_t next_name = 0;
  for (bool moved = true; std::exchange(moved, false);) {
    Empty(folder, 0, [&](const Descriptor& parent, const char* name) {
      while (renameat(parent.get(), name, folder.get(), std::to_string(next_name++).c_str()) != 0) {
        if (errno != EEXIST && errno != ENOTEMPTY && errno != ENOTDIR) return;
      }
      moved = true;
    });
  }
}

}  // namespace assay::sandbox
