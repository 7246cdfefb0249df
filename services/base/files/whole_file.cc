#include "base/files/whole_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstdio>
#include <optional>

#include "base/errors.h"
#include "base/files/descriptor.h"
#include "base/tokens.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// Its links stand for open files, whatever name they show.
bool IsInProc(const fs::path& path) {
  struct statfs facts {};
  return statfs(path.parent_path().c_str(), &facts) == 0 && facts.f_type == PROC_SUPER_MAGIC;
}

int OrErrno(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

// Nothing if there is no such file.
std::optional<struct statx> FactsAbout(const fs::path& path) {
  struct statx facts {};
  const int result = statx(AT_FDCWD, path.c_str(), 0, STATX_BASIC_STATS, &facts);
  if (result < 0 && errno == ENOENT) return std::nullopt;
  OrErrno(result);
  return facts;
}

// Why no other file could take its name, or null.
const char* ObstacleToReplacing(const struct statx& file, const fs::path& folder) {
  if ((file.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) return "it is a mount point";
  if (access(folder.c_str(), W_OK) != 0) return "its folder cannot be written";
  const struct statx above = FactsAbout(folder).value();
  const uid_t user = geteuid();
  const bool may_remove =
      (above.stx_mode & S_ISVTX) == 0 || user == 0 || user == file.stx_uid || user == above.stx_uid;
  return may_remove ? nullptr : "it is another user's";
}

void PassOnAccess(const struct statx& earlier, int file) {
  const bool same_group = fchown(file, earlier.stx_uid, earlier.stx_gid) == 0 ||
                          fchown(file, geteuid(), earlier.stx_gid) == 0;
  // Where this fails, the file system has no modes.
  fchmod(file, earlier.stx_mode & (same_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
}

void RenameUnlessTaken(const fs::path& from, const fs::path& to) {
  const int result = renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE);
  // NFS lacks the flag.
  const bool lacks_flag = result < 0 && errno == EINVAL;
  OrErrno(lacks_flag ? link(from.c_str(), to.c_str()) : result);
  if (lacks_flag) unlink(from.c_str());
}

}  // namespace

fs::path LinkTarget(const fs::path& path) {
  constexpr int kMostLinks = 40;
  fs::path at = fs::absolute(path);
  std::error_code absent;
  for (int links = 0; links < kMostLinks && is_symlink(at, absent) && !IsInProc(at); ++links)
    at = at.parent_path() / read_symlink(at);
  return at;
}

bool IsStream(const fs::path& path) {
  std::error_code absent;
  return is_other(path, absent) || IsInProc(LinkTarget(path));
}

void RequireWritablePath(const fs::path& path) {
  const std::string cannot = "cannot write " + path.string() + ": ";
  try {
    const std::optional<struct statx> earlier = FactsAbout(path);
    if (earlier && S_ISDIR(earlier->stx_mode)) throw InputError(cannot + "it is a folder");
    const fs::path folder = LinkTarget(path).parent_path();
    const bool is_stream = IsStream(path);
    OrErrno(access((earlier || is_stream ? path : folder).c_str(), W_OK));
    if (!earlier || is_stream) return;
    if (const char* obstacle = ObstacleToReplacing(*earlier, folder))
      throw InputError(cannot + obstacle + ", so it cannot be replaced whole; name another file");
  } catch (const std::system_error& error) {
    throw InputError(cannot + error.code().message());
  }
}

void WriteWhole(const fs::path& path, IfExists if_exists, Readers readers,
                const std::function<void(const fs::path& partial)>& fill) {
  const fs::path target = if_exists == IfExists::kFail ? fs::absolute(path) : LinkTarget(path);
  const fs::path partial = target.parent_path() / (".assay-partial-" + RandomToken(8));
  try {
    const std::optional<struct statx> earlier = FactsAbout(path);
    const mode_t mode = earlier || readers == Readers::kOwner ? S_IRUSR | S_IWUSR : DEFFILEMODE;
    const wire::Descriptor file(
        OrErrno(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)));
    fill(partial);
    if (earlier) PassOnAccess(*earlier, file.get());
    OrErrno(fsync(file.get()));
    if (if_exists == IfExists::kFail) {
      RenameUnlessTaken(partial, target);
    } else {
      OrErrno(std::rename(partial.c_str(), target.c_str()));
    }
  } catch (const std::exception& error) {
    unlink(partial.c_str());
    throw ServiceError("cannot write " + path.string() + ": " + error.what());
  }
  // The file is in place even if its folder cannot be read or flushed.
  fsync(wire::Descriptor(open(target.parent_path().c_str(), O_RDONLY | O_CLOEXEC)).get());
}

}  // namespace assay
