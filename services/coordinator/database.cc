#include "coordinator/database.h"

#include <linux/magic.h>
#include <spdlog/fmt/fmt.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "coordinator/schema.h"

namespace assay::coordinator {
namespace {

// For a backup or a query tool that holds the file for a moment.
constexpr int kBusyTimeoutMs = 10'000;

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
  std::string uri = "file:";
  for (const char letter : file.string()) {
    const bool special = letter == '%' || letter == '?' || letter == '#';
    uri += special ? fmt::format("%{:02x}", static_cast<int>(letter)) : std::string(1, letter);
  }
  return uri + "?immutable=1";
}

}  // namespace

double SystemTime() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

Database::Database(const std::filesystem::path& path)
    : lock_(std::fopen(path.c_str(), "ae"), std::fclose) {
  if (!lock_)
    throw InputError("cannot open " + path.string() + ": " +
                     std::generic_category().message(errno));
  if (OnNetworkFileSystem(fileno(lock_.get()))) {
    throw InputError(
        path.string() +
        " is on a network file system, where SQLite's log is not safe; put it on a local disk");
  }
  if (flock(fileno(lock_.get()), LOCK_EX | LOCK_NB) != 0) {
    throw InputError(path.string() + " is in use by another coordinator");
  }
  try {
    // An absolute path cannot be taken for ":memory:" or a URI.
    connection_.emplace(std::filesystem::absolute(path).string(), SQLite::OPEN_READWRITE,
                        kBusyTimeoutMs);
    Migrate(*connection_);
    connection_->exec(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
  } catch (const SQLite::Exception& error) {
    throw InputError("cannot use " + path.string() + ": " + error.what());
  }
}

Database::Database(const std::filesystem::path& path, ReadOnly /*tag*/)
    : lock_(nullptr, std::fclose) {
  const std::string cannot = "cannot read " + path.string() + ": ";
  if (access(path.c_str(), R_OK) != 0)
    throw InputError(cannot + std::generic_category().message(errno));
  if (!is_regular_file(path)) throw InputError(cannot + "it is not a file");
  try {
    connection_.emplace(NameForReading(canonical(path)), SQLite::OPEN_READONLY | SQLite::OPEN_URI,
                        kBusyTimeoutMs);
    RequireCurrentSchema(*connection_);
  } catch (const SQLite::Exception& error) {
    throw InputError(cannot + error.what());
  }
}

void Database::Write(const std::function<void()>& work) {
  const std::lock_guard lock(mutex_);
  // A transaction that starts as a read can fail at once on becoming a write.
  SQLite::Transaction transaction(*connection_, SQLite::TransactionBehavior::IMMEDIATE);
  work();
  transaction.commit();
}

}  // namespace assay::coordinator
