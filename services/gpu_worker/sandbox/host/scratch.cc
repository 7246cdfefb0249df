#include "gpu_worker/sandbox/host/scratch.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "gpu_worker/sandbox/system/folder.h"

namespace assay::sandbox {
namespace {

using wire::Descriptor;

constexpr std::string_view kPrefix = "assay-tmp.";
constexpr std::string_view kRandomPart = "XXXXXX";
constexpr uint32_t kZfsMagic = 0x2fc12fc1;

// Elsewhere the owner may be on another machine, whose lock would not be seen.
bool IsLocal(const Descriptor& folder) {
  constexpr std::array<uint32_t, 7> kLocal{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                           F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC,
                                           kZfsMagic};
  struct statfs facts {};
  return fstatfs(folder.get(), &facts) == 0 &&
         std::ranges::count(kLocal, static_cast<uint32_t>(facts.f_type)) > 0;
}

bool IsOurScratch(const Descriptor& parent, const char* name) {
  const std::string_view text = name;
  struct stat facts {};
  return text.starts_with(kPrefix) && text.size() == kPrefix.size() + kRandomPart.size() &&
         fstatat(parent.get(), name, &facts, AT_SYMLINK_NOFOLLOW) == 0 && facts.st_uid == geteuid();
}

}  // namespace

Scratch::Scratch(const std::filesystem::path& parent) {
  // Until it is locked, another process may take it for abandoned.
  do {
    std::string name = std::filesystem::absolute(parent / kPrefix).string().append(kRandomPart);
    wire::Checked(mkdtemp(name.data()) == nullptr ? -1 : 0,
                  "making a folder in " + parent.string());
    path_ = name;
    folder_ = OpenOwnFolder(AT_FDCWD, path_.c_str());
    if (folder_.get() < 0 && errno != ENOENT) wire::Checked(-1, "opening " + name);
    while (flock(folder_.get(), LOCK_SH) != 0 && errno == EINTR) {
    }
  } while (!exists(path_));
}

Scratch::~Scratch() {
  EmptyFolder(folder_);
  rmdir(path_.c_str());
}

int RemoveAbandonedScratch(const std::filesystem::path& parent) {
  const Descriptor place(open(parent.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!IsLocal(place)) return 0;
  int removed = 0;
  ForEachName(place, [&](const char* name) {
    if (!IsOurScratch(place, name)) return;
    const Descriptor folder = OpenOwnFolder(place.get(), name);
    if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0) return;
    EmptyFolder(folder);
    if (unlinkat(place.get(), name, AT_REMOVEDIR) == 0) ++removed;
  });
  return removed;
}

}  // namespace assay::sandbox
