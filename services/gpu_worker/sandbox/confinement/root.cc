#include "gpu_worker/sandbox/confinement/confine.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>

// Before glibc 2.36 this must follow <sys/mount.h>.
#include <linux/mount.h>

#include <algorithm>
#include <cctype>

namespace assay::sandbox {
namespace {

namespace fs = std::filesystem;
using wire::Checked;

// AT_RECURSIVE, which the wheels' glibc lacks.
constexpr unsigned kWithSubmounts = 0x8000;

// For code that ignores TMPDIR. These are memory, so they are small.
constexpr const char* kTemporaryOptions = "size=256m,nr_inodes=16k";

void MountFresh(const char* type, const fs::path& target, const char* options) {
  fs::create_directories(target);
  Checked(mount(type, target.c_str(), type, MS_NOSUID | MS_NODEV, options),
          std::string("mounting ") + type);
}

void SetAttributes(const fs::path& target, uint64_t attributes, unsigned scope) {
  mount_attr change{.attr_set = attributes};
  Checked(syscall(__NR_mount_setattr, AT_FDCWD, target.c_str(), scope, &change, sizeof change),
          "restricting " + target.string());
}

void Bind(const fs::path& source, const fs::path& target, uint64_t attributes) {
  if (!fs::exists(target)) {
    fs::create_directories(fs::is_directory(source) ? target : target.parent_path());
    if (!fs::is_directory(source))
      close(Checked(creat(target.c_str(), 0600), "making a mount point"));
  }
  Checked(mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr),
          "binding " + source.string());
  SetAttributes(target, attributes | MOUNT_ATTR_NOSUID, kWithSubmounts);
}

void BindReadable(Paths paths, const fs::path& root) {
  std::sort(paths.begin(), paths.end());
  std::string last_bound;
  for (const fs::path& path : paths) {
    std::error_code unreachable;
    if (!fs::exists(path, unreachable)) continue;
    if (!last_bound.empty() && (path.string() + "/").starts_with(last_bound)) continue;
    Bind(path, root / path.relative_path(), MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV);
    last_bound = path.string() + "/";
  }
}

// CUDA needs a /proc of this PID namespace, and writes to its threads' entries there. The rest is
// made read-only, since the host's root could write /proc/sys without any capability.
void MountProc(const fs::path& proc) {
  MountFresh("proc", proc, nullptr);
  for (const auto& entry : fs::directory_iterator(proc)) {
    if (entry.is_symlink() || std::isdigit(entry.path().filename().c_str()[0]) != 0) continue;
    const bool writable =
        (entry.status().permissions() & fs::perms::owner_write) != fs::perms::none;
    if (entry.is_directory() || writable) Bind(entry.path(), entry.path(), MOUNT_ATTR_RDONLY);
  }
}

}  // namespace

Paths EnterNewRoot(const Access& access) {
  Checked(unshare(CLONE_NEWNS), "making a mount namespace");
  Checked(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "making mounts private");

  // The new root is put together on top of the scratch folder, so that is taken hold of first.
  const fs::path root = access.writable.front();
  const wire::Descriptor scratch(
      static_cast<int>(Checked(syscall(__NR_open_tree, AT_FDCWD, root.c_str(), OPEN_TREE_CLONE),
                               "opening the scratch folder")));
  MountFresh("tmpfs", root, "size=1m,mode=755");
  const auto inside = [&root](const fs::path& path) { return root / path.relative_path(); };
  fs::create_directory(inside(kScratchInside));
  Checked(syscall(__NR_move_mount, scratch.get(), "", AT_FDCWD, inside(kScratchInside).c_str(),
                  MOVE_MOUNT_F_EMPTY_PATH),
          "binding the scratch folder");
  SetAttributes(inside(kScratchInside), MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, 0);

  MountFresh("tmpfs", inside("/tmp"), kTemporaryOptions);
  MountFresh("tmpfs", inside("/dev/shm"), kTemporaryOptions);
  MountProc(inside("/proc"));
  BindReadable(access.readable, root);
  for (const fs::path& device : access.devices) Bind(device, inside(device), MOUNT_ATTR_NOEXEC);
  fs::create_symlink("/proc/self/fd", inside("/dev/fd"));
  SetAttributes(root, MOUNT_ATTR_RDONLY, 0);

  Checked(chdir(root.c_str()), "entering the new root");
  Checked(syscall(SYS_pivot_root, ".", "."), "pivot_root");
  Checked(umount2(".", MNT_DETACH), "letting go of the host's files");
  Checked(chdir("/"), "entering the new root");
  return {kScratchInside, "/tmp", "/dev/shm"};
}

}  // namespace assay::sandbox
