#include "store/database.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <semaphore.h>
#include <spdlog/spdlog.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/files/whole_file.h"
#include "base/pause.h"
#include "store/packing/conversion.h"
#include "store/schema.h"

namespace assay::store {
namespace {

// For a backup or a query tool that holds the file for a moment.
constexpr int kBusyTimeoutMs = 10'000;
constexpr uintmax_t kMostReserve = uintmax_t{256} << 20;

bool OnNetworkFileSystem(int descriptor) {
  constexpr uint32_t kLustre = 0x0BD00BD0;
  constexpr std::array<uint32_t, 5> kNetworked{NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
                                               CEPH_SUPER_MAGIC, kLustre};
  struct statfs facts {};
  return fstatfs(descriptor, &facts) == 0 &&
         std::count(kNetworked.begin(), kNetworked.end(), static_cast<uint32_t>(facts.f_type)) > 0;
}

// Even a reader makes SQLite's log beside the file. Where it cannot and there is none, no
// coordinator has the file open, so it can be read as it lies.
std::string NameForReading(const std::filesystem::path& file) {
  const bool can_log = access(file.parent_path().c_str(), W_OK) == 0 ||
                       access((file.string() + "-wal").c_str(), F_OK) == 0;
  if (can_log) return file;
  return "file:" + absl::StrReplaceAll(file.string(), {{"%", "%25"}, {"?", "%3f"}, {"#", "%23"}}) +
         "?immutable=1";
}

// SQLite says FULL only for ENOSPC in a write. A quota or a limit on file size is an I/O error.
std::exception_ptr Explained(const SQLite::Exception& error, const SQLite::Database& connection) {
  const int code = error.getExtendedErrorCode();
  if (error.getErrorCode() != SQLITE_FULL && code != SQLITE_IOERR_WRITE &&
      code != SQLITE_IOERR_SHMSIZE)
    return std::current_exception();
  return std::make_exception_ptr(NoRoom(fmt::format(
      "the disk that holds {} is full or cannot be written ({}); nothing stored is lost, and work "
      "goes on once there is room",
      connection.getFilename(), error.what())));
}

// A mode that admits the group and no others was somebody's choice, and stays.
void CloseToOtherUsers(const std::string& database) {
  using std::filesystem::perms;
  for (const char* suffix : kDatabaseSuffixes) {
    const std::filesystem::path file = database + suffix;
    std::error_code error;
    const perms mode = status(file, error).permissions();
    if (error || (mode & perms::others_all) == perms::none) continue;
    permissions(file, mode & perms::owner_all, error);
    if (error) {
      spdlog::warn("every user can read {}, and its mode cannot be changed: {}", file.string(),
                   error.message());
    } else if (file == database) {
      spdlog::warn("every user could read {}; now only its owner can", database);
    }
  }
}

// The first file that a database of this name would have, or empty. SQLite would apply a log that
// another database has left.
std::string FileInTheWayOf(const std::string& database) {
  for (const char* suffix : kDatabaseSuffixes) {
    if (std::error_code absent; exists(std::filesystem::symlink_status(database + suffix, absent)))
      return database + suffix;
  }
  return "";
}

std::string FreeBackupName(const std::string& database, size_t version) {
  std::string name = fmt::format("{}.v{}.backup", database, version);
  for (int number = 2; !FileInTheWayOf(name).empty(); ++number)
    name = fmt::format("{}.v{}.backup-{}", database, version, number);
  return name;
}

// A backup would otherwise fill the system's cache with twice the database, at all else's cost.
void KeepOutOfCache(const std::stop_token& stop, int original, int copy) {
  // Each round costs a running coordinator the pages that it was using.
  constexpr double kSeconds = 0.5;
  while (Pause(stop, kSeconds)) {
    // This also starts to write what is not yet on disk, which a later round then drops.
    for (const int file : {original, copy}) posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
  }
}

}  // namespace

// SQLite gives its other files the mode of this one.
Database::Database(const std::filesystem::path& path)
    : lock_(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
  if (lock_.get() < 0)
    throw InputError("cannot open " + path.string() + ": " +
                     std::generic_category().message(errno));
  if (OnNetworkFileSystem(lock_.get())) {
    throw InputError(
        path.string() +
        " is on a network file system, where SQLite's log is not safe; put it on a local disk");
  }
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    throw InputError(path.string() + " is in use by another coordinator");
  }
  try {
    // An absolute path cannot be taken for ":memory:" or a URI.
    connection_.emplace(std::filesystem::absolute(path).string(),
                        SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX, kBusyTimeoutMs);
    DefineFunctions(*connection_);
    const size_t version = SchemaVersionOf(*connection_);
    CloseToOtherUsers(canonical(path));
    // Debian's default would need as much room in the log as a deletion frees.
    connection_->exec("PRAGMA secure_delete = FAST");
    version == 0 || version == NewestSchemaVersion() ? Migrate(*connection_)
                                                     : MigrateBehindBackup(version);
    // Savepoints would otherwise spill to the temporary folder, which may be another, full disk.
    connection_->exec(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
        "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864;"
        "PRAGMA cache_size = -16384");
  } catch (const SQLite::Exception& error) {
    throw InputError("cannot use " + path.string() + ": " + error.what());
  }
}

Database::Database(const std::filesystem::path& path, ReadOnly /*tag*/) {
  const std::string cannot = "cannot read " + path.string() + ": ";
  if (access(path.c_str(), R_OK) != 0)
    throw InputError(cannot + std::generic_category().message(errno));
  if (!is_regular_file(path)) throw InputError(cannot + "it is not a file");
  try {
    connection_.emplace(NameForReading(canonical(path)), SQLite::OPEN_READONLY | SQLite::OPEN_URI,
                        kBusyTimeoutMs);
    DefineFunctions(*connection_);
    if (SchemaVersionOf(*connection_) == 0)
      throw InputError(connection_->getFilename() + " is empty");
  } catch (const SQLite::Exception& error) {
    throw InputError(cannot + error.what());
  }
}

void Database::MigrateBehindBackup(size_t version) {
  const std::string& file = connection_->getFilename();
  const std::string backup = FreeBackupName(file, version);
  const auto refusal = [&](const std::exception& error) {
    return ServiceError(
        fmt::format("{} stays at schema version {}, since it cannot be backed up and migrated: {}",
                    file, version, error.what()));
  };
  try {
    BackUp(backup);
  } catch (const std::exception& error) {
    throw refusal(error);
  }
  try {
    Migrate(*connection_);
  } catch (const std::exception& error) {
    // Or a service that is restarted would fill the disk with them.
    std::filesystem::remove(backup);
    throw refusal(error);
  }
  // Without room for this the file keeps its size, and reuses what the old tables took.
  connection_->tryExec("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
  spdlog::warn("migrated {} from schema version {} to {}; the old version is kept as {}", file,
               version, NewestSchemaVersion(), backup);
}

int64_t Database::SchemaVersion() {
  const bool writes = lock_.get() >= 0;
  return writes ? static_cast<int64_t>(NewestSchemaVersion())
                : Numbers("PRAGMA user_version").at(0);
}

struct Database::Change {
  const std::function<void()>& work;
  std::exception_ptr failure;
  bool done = false;
  // Posted when it is done, or is to commit. A condition would wake it only to wait for a lock.
  sem_t woken{};
};

void Database::Write(const std::function<void()>& work) {
  Change change{.work = work};
  sem_init(&change.woken, 0, 0);
  std::unique_lock lock(waiting_mutex_);
  waiting_.push_back(&change);
  if (std::exchange(committing_, true)) {
    lock.unlock();
    while (sem_wait(&change.woken) != 0) {
    }
    if (!change.done) lock.lock();
  }
  if (lock) {
    const std::vector<Change*> changes = std::exchange(waiting_, {});
    lock.unlock();
    Commit(changes);
    lock.lock();
    committing_ = !waiting_.empty();
    if (committing_) sem_post(&waiting_.front()->woken);
    lock.unlock();
    for (Change* other : changes) {
      other->done = true;
      sem_post(&other->woken);
    }
  }
  if (change.failure) std::rethrow_exception(change.failure);
}

void Database::Commit(const std::vector<Change*>& changes) {
  const std::lock_guard lock(mutex_);
  std::exception_ptr failure;
  try {
    // A transaction that starts as a read can fail at once on becoming a write.
    Execute("BEGIN IMMEDIATE");
    for (Change* change : changes) {
      Execute("SAVEPOINT change");
      try {
        change->work();
      } catch (const SQLite::Exception&) {
        throw;  // SQLite may have undone the whole transaction.
      } catch (const std::exception&) {
        change->failure = std::current_exception();
        Execute("ROLLBACK TO change");
      }
      Execute("RELEASE change");
    }
    Execute("COMMIT");
    return;
  } catch (const SQLite::Exception& error) {
    failure = Explained(error, *connection_);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  connection_->tryExec("ROLLBACK");
  // Lets the next write start the log again, in room that the disk has already given.
  connection_->tryExec("PRAGMA wal_checkpoint(PASSIVE)");
  ++failed_commits_;
  for (Change* change : changes) change->failure = failure;
}

void Database::RequireSpace(int64_t bytes) {
  namespace fs = std::filesystem;
  const std::string& file = connection_->getFilename();
  std::error_code unknown;
  const fs::space_info disk = fs::space(file, unknown);
  if (unknown || disk.capacity == 0) return;
  const uintmax_t file_bytes = fs::file_size(file, unknown);
  // Pages that are only in the log so far count, and free ones do not.
  const uintmax_t in_use = Read([&] {
    return Numbers(
               "SELECT (page_count - freelist_count) * page_size "
               "FROM pragma_page_count, pragma_freelist_count, pragma_page_size")
        .at(0);
  });
  // Everything goes to the log first, and from there to the file.
  const uintmax_t needed = in_use + 2 * bytes + std::min(kMostReserve, disk.capacity / 8);
  if (unknown || disk.available + file_bytes >= needed) return;
  throw NoRoom("the disk that holds " + file +
               " is full, but for a reserve that is kept for verdicts; free some of it, or prune");
}

void Database::BackUp(const std::filesystem::path& copy) {
  if (const std::string taken = FileInTheWayOf(copy); !taken.empty())
    throw InputError(taken + " exists already");
  RequireWritablePath(copy);
  WriteWhole(copy, IfExists::kFail, Readers::kOwner, [&](const std::filesystem::path& partial) {
    const wire::Descriptor written(open(partial.c_str(), O_RDONLY | O_CLOEXEC));
    Read([&] {
      if (backed_up_.get() < 0)
        backed_up_ = wire::Descriptor(
            open(sqlite3_db_filename(connection_->getHandle(), "main"), O_RDONLY | O_CLOEXEC));
      const std::jthread dropping(KeepOutOfCache, backed_up_.get(), written.get());
      Execute("VACUUM INTO ?", partial.string());
    });
  });
}

}  // namespace assay::store
