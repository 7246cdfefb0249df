// One connection to a coordinator's SQLite file.
#pragma once

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>
#include <SQLiteCpp/Transaction.h>
#include <google/protobuf/message_lite.h>

#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "common/errors.h"

namespace assay::coordinator {

// Seconds since 1970.
using Clock = std::function<double()>;
double SystemTime();

class Database {
 public:
  // Creates or migrates the file, and locks out other coordinators. Throws InputError if it is
  // unfit: in use, unwritable, not ours, or on a network file system.
  explicit Database(const std::filesystem::path& path);

  // Reads the file, also beside a running coordinator, and never changes it. Throws InputError if
  // it is missing, not ours, or of another schema version.
  struct ReadOnly {};
  Database(const std::filesystem::path& path, ReadOnly /*tag*/);

  // Threads take turns. Only inside these may Query and Execute be called.
  template <typename Work>
  auto Read(const Work& work) {
    const std::lock_guard lock(mutex_);
    return work();
  }
  // All of the work is on disk when this returns, or none of it is if it throws.
  void Write(const std::function<void()>& work);

  // Messages are bound as blobs, and an empty optional as NULL.
  template <typename... Values>
  SQLite::Statement Query(const char* sql, const Values&... values) {
    SQLite::Statement statement(*connection_, sql);
    [[maybe_unused]] int index = 0;
    (Bind(statement, ++index, values), ...);
    return statement;
  }
  // Returns how many rows changed.
  template <typename... Values>
  int Execute(const char* sql, const Values&... values) {
    return Query(sql, values...).exec();
  }
  [[nodiscard]] int64_t LastRowId() const { return connection_->getLastInsertRowid(); }

 private:
  template <typename Value>
  static void Bind(SQLite::Statement& statement, int index, const Value& value) {
    if constexpr (std::is_base_of_v<google::protobuf::MessageLite, Value>) {
      const std::string bytes = value.SerializeAsString();
      statement.bind(index, bytes.data(), static_cast<int>(bytes.size()));
    } else if constexpr (requires { value.has_value(); }) {
      if (value) statement.bind(index, *value);
    } else {
      statement.bind(index, value);
    }
  }

  std::mutex mutex_;
  // Closing any descriptor of the file drops SQLite's own locks, so this one is closed last.
  std::unique_ptr<FILE, int (*)(FILE*)> lock_;
  std::optional<SQLite::Database> connection_;
};

template <typename Message>
Message MessageIn(const SQLite::Column& column) {
  Message message;
  if (!message.ParseFromString(column.getString()))
    throw ServiceError("a stored message is damaged");
  return message;
}

}  // namespace assay::coordinator
