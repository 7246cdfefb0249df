// One connection to a coordinator's SQLite file.
#pragma once

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>
#include <google/protobuf/message_lite.h>

#include <array>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/clock.h"
#include "base/errors.h"
#include "base/files/descriptor.h"

namespace assay::store {

// What a database's files add to its name.
inline constexpr std::array kDatabaseSuffixes{"", "-wal", "-shm", "-journal"};

// The disk or the queue has no room now. Nothing was changed.
struct NoRoom : ServiceError {
  using ServiceError::ServiceError;
};

// Binds as a blob, where a string binds as text.
struct Blob {
  std::string_view bytes;
};

// The results of a query. Only one of the same SQL may be alive at a time.
class Rows {
 public:
  explicit Rows(SQLite::Statement& statement) : statement_(statement) {}
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows() { statement_.tryReset(); }

  bool Next() { return statement_.executeStep(); }
  SQLite::Column operator[](int column) const { return statement_.getColumn(column); }

 private:
  SQLite::Statement& statement_;
};

class Database {
 public:
  // Creates or migrates the file, and locks out other coordinators. Throws InputError if it is
  // unfit: in use, unwritable, not ours, or on a network file system. Before a migration it leaves
  // a backup, or throws ServiceError. A file that every user may read is made its owner's alone.
  explicit Database(const std::filesystem::path& path);

  // Reads the file, also beside a running coordinator, and never changes it, so it may be of an
  // earlier schema version. Throws InputError if it is missing, not ours, or of a later one.
  struct ReadOnly {};
  Database(const std::filesystem::path& path, ReadOnly /*tag*/);

  // Threads take turns. Only inside these, and only in this folder, is SQL run.
  template <typename Work>
  auto Read(const Work& work) {
    const std::lock_guard lock(mutex_);
    return work();
  }
  // All of the work is on disk when this returns, or none of it is if it throws. Writes that wait
  // together share one commit, so the work may run on another caller's thread.
  void Write(const std::function<void()>& work);

  // `sql` must be a literal. Messages are bound as blobs, and an empty optional as NULL.
  template <typename... Values>
  Rows Query(const char* sql, const Values&... values) {
    SQLite::Statement& statement = statements_.try_emplace(sql, *connection_, sql).first->second;
    [[maybe_unused]] int index = 0;
    (Bind(statement, ++index, values), ...);
    return Rows(statement);
  }
  template <typename... Values>
  void Execute(const char* sql, const Values&... values) {
    Query(sql, values...).Next();
  }
  // The first column of each row.
  template <typename... Values>
  std::vector<int64_t> Numbers(const char* sql, const Values&... values) {
    std::vector<int64_t> numbers;
    for (Rows rows = Query(sql, values...); rows.Next();) numbers.push_back(rows[0].getInt64());
    return numbers;
  }
  // A coordinator may migrate the file while another process reads it.
  int64_t SchemaVersion();
  // By the last statement.
  [[nodiscard]] int RowsChanged() const { return connection_->getChanges(); }
  [[nodiscard]] int64_t LastRowId() const { return connection_->getLastInsertRowid(); }
  // Grows when work that had run to its end is undone, because its commit failed.
  [[nodiscard]] uint64_t failed_commits() const { return failed_commits_; }

  // Throws NoRoom unless so many bytes can be stored with a reserve to spare. A disk that is quite
  // full could take no verdicts, nor even the deletions that would free it.
  void RequireSpace(int64_t bytes);

  // Writes a compact copy of the file as it is at one moment. The copy appears whole or not at all,
  // is its owner's alone, and never replaces a file.
  void BackUp(const std::filesystem::path& copy);

 private:
  struct Change;

  void MigrateBehindBackup(size_t version);
  void Commit(const std::vector<Change*>& changes);

  template <typename Value>
  static void Bind(SQLite::Statement& statement, int index, const Value& value) {
    if constexpr (std::is_base_of_v<google::protobuf::MessageLite, Value>) {
      const std::string bytes = value.SerializeAsString();
      statement.bind(index, bytes.data(), static_cast<int>(bytes.size()));
    } else if constexpr (std::is_same_v<Value, Blob>) {
      statement.bind(index, value.bytes.data(), static_cast<int>(value.bytes.size()));
    } else if constexpr (requires { value.has_value(); }) {
      value ? statement.bind(index, *value) : statement.bind(index);
    } else {
      statement.bind(index, value);
    }
  }

  std::mutex mutex_;
  // Closing any descriptor of the file drops SQLite's own locks, so these are closed last.
  wire::Descriptor lock_;
  wire::Descriptor backed_up_;
  std::optional<SQLite::Database> connection_;
  std::unordered_map<const char*, SQLite::Statement> statements_;
  uint64_t failed_commits_ = 0;

  std::mutex waiting_mutex_;
  std::vector<Change*> waiting_;
  bool committing_ = false;
};

// They last until the next row.
inline std::string_view BytesIn(const SQLite::Column& column) {
  const auto* bytes = static_cast<const char*>(column.getBlob());
  return {bytes, static_cast<size_t>(column.getBytes())};
}

template <typename Message>
Message MessageFrom(std::string_view bytes) {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    throw ServiceError("a stored message is damaged");
  return message;
}

template <typename Message>
Message MessageIn(const SQLite::Column& column) {
  return MessageFrom<Message>(BytesIn(column));
}

}  // namespace assay::store
