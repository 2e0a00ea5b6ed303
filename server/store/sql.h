// A thin wrapper of SQLiteCpp that caches prepared statements and binds protobuf messages.
#pragma once

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "google/protobuf/message.h"

namespace discern {

// Iterates over the result rows of a statement, and resets the statement when it is destroyed. Columns count
// from 0.
class Cursor {
 public:
  explicit Cursor(SQLite::Statement& statement) : statement_(statement) {}
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  ~Cursor() { statement_.tryReset(); }

  // Advances to the next row. Returns false if there is none.
  bool Next() { return statement_.executeStep(); }
  bool IsNotNull(int column) const { return !statement_.isColumnNull(column); }
  int64_t GetInteger(int column) const { return statement_.getColumn(column).getInt64(); }
  // Returns "" for NULL.
  std::string GetText(int column) const { return statement_.getColumn(column).getString(); }
  // Parses a BLOB column into `message`. Throws SQLite::Exception if it is corrupt.
  void Parse(int column, google::protobuf::Message& message) const {
    const SQLite::Column blob = statement_.getColumn(column);
    const void* bytes = blob.getBlob();
    if (!message.ParseFromArray(bytes, blob.getBytes()))
      throw SQLite::Exception("the database contains a corrupt protobuf message");
  }

 private:
  SQLite::Statement& statement_;
};

// One database connection, for use by one thread at a time. Errors are thrown as SQLite::Exception, which
// Database converts to a Status. Statement arguments may be integers, enums, strings, messages, and optionals
// of those; std::nullopt is NULL.
class Sql {
 public:
  Sql(const std::filesystem::path& path, int flags, int busy_milliseconds = 30'000)
      : database_(path.string(), flags | SQLite::OPEN_NOMUTEX, busy_milliseconds) {}

  // Binds `arguments` and returns the statement's rows. `statement` must be a string literal, because its
  // prepared form is cached by address. Each statement can have one open cursor at a time.
  template <class... Arguments>
  Cursor Query(const char* statement, const Arguments&... arguments) {
    SQLite::Statement& compiled = statements_.try_emplace(statement, database_, statement).first->second;
    if constexpr (sizeof...(arguments) > 0) {
      int index = 0;
      (Bind(compiled, ++index, arguments), ...);
    }
    return Cursor(compiled);
  }

  // Runs a statement to completion. Returns the first column of its last row, or 0 if it returns no row.
  template <class... Arguments>
  int64_t Run(const char* statement, const Arguments&... arguments) {
    int64_t value = 0;
    for (Cursor row = Query(statement, arguments...); row.Next();) value = row.GetInteger(0);
    return value;
  }

  SQLite::Database& database() { return database_; }

 private:
  template <class T>
  static void Bind(SQLite::Statement& statement, int index, const T& value) {
    if constexpr (std::is_base_of_v<google::protobuf::Message, T>) {
      const std::string bytes = value.SerializeAsString();
      statement.bind(index, bytes.data(), static_cast<int>(bytes.size()));
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      statement.bind(index, static_cast<int64_t>(value));
    } else {
      statement.bind(index, std::string(value));
    }
  }

  template <class T>
  static void Bind(SQLite::Statement& statement, int index, const std::optional<T>& value) {
    if (value) {
      Bind(statement, index, *value);
    } else {
      statement.bind(index);
    }
  }

  SQLite::Database database_;
  std::map<const char*, SQLite::Statement> statements_;
};

}  // namespace discern
