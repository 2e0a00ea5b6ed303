#include "server/store/database.h"

#include <SQLiteCpp/Transaction.h>
#include <sqlite3.h>

#include <future>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace discern {
namespace {

constexpr size_t kMaxIdleReaders = 4;

// Converts exceptions to a Status: RESOURCE_EXHAUSTED for a full disk, and otherwise as CatchExceptions does.
absl::Status CatchSqlErrors(absl::FunctionRef<absl::Status()> body) {
  return CatchExceptions([&] {
    try {
      return body();
    } catch (const SQLite::Exception& error) {
      if (error.getErrorCode() != SQLITE_FULL && error.getExtendedErrorCode() != SQLITE_IOERR_SHMSIZE) throw;
      return absl::ResourceExhaustedError("the server's disk is full; nothing was changed");
    }
  });
}

// Configures the writer's connection, and applies each missing migration in its own transaction.
absl::Status Migrate(Sql& sql, std::span<const char* const> migrations) {
  const auto version = static_cast<size_t>(sql.Run("PRAGMA user_version"));
  if (version > migrations.size()) {
    return absl::FailedPreconditionError(absl::StrCat("its format is version ", version,
                                                      ", and this discern reads up to ", migrations.size(),
                                                      "; upgrade discern"));
  }
  // auto_vacuum shrinks the file when rows are deleted. In an existing file, it takes effect only after a
  // VACUUM.
  if (sql.Run("PRAGMA auto_vacuum") == 0) sql.database().exec("PRAGMA auto_vacuum = FULL; VACUUM");
  // With synchronous = NORMAL, a power cut could undo a commit that was acknowledged.
  sql.database().exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
  // A savepoint's journal would otherwise spill into a temporary directory, which a container may not have.
  sql.database().exec(
      "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 4096");
  for (size_t i = version; i < migrations.size(); ++i) {
    SQLite::Transaction transaction(sql.database(), SQLite::TransactionBehavior::IMMEDIATE);
    sql.database().exec(migrations[i]);
    sql.database().exec(absl::StrCat("PRAGMA user_version = ", i + 1));
    transaction.commit();
  }
  return absl::OkStatus();
}

}  // namespace

struct Database::PendingWrite {
  Work work;
  absl::Status status;
  std::promise<void> done;
};

Database::Database(const std::filesystem::path& path)
    : path_(path), writer_(path, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE) {}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::filesystem::path& path,
                                                         std::span<const char* const> migrations) {
  std::unique_ptr<Database> database;
  const absl::Status status = CatchSqlErrors([&] {
    database.reset(new Database(path));
    return Migrate(database->writer_, migrations);
  });
  if (!status.ok()) return absl::Status(status.code(), absl::StrCat(path.string(), ": ", status.message()));
  database->writer_thread_ = std::jthread(&Database::WriteUntilClosed, database.get());
  return database;
}

Database::~Database() {
  const MutexLock lock(mutex_);
  closed_ = true;
  // Closes the readers first: SQLite merges the write-ahead log into the file only if the last connection to
  // close is a writer.
  idle_readers_.clear();
  condition_.notify_one();
}

absl::Status Database::Write(Work work) {
  PendingWrite write = {work, {}, {}};
  const std::future<void> done = write.done.get_future();
  {
    const MutexLock lock(mutex_);
    queue_.push_back(&write);
  }
  condition_.notify_one();
  done.wait();
  return write.status;
}

absl::Status Database::Read(Work work) {
  std::unique_ptr<Sql> reader;
  if (const MutexLock lock(mutex_); !idle_readers_.empty()) {
    reader = std::move(idle_readers_.back());
    idle_readers_.pop_back();
  }
  absl::Status status = CatchSqlErrors([&] {
    if (reader == nullptr) reader = std::make_unique<Sql>(path_, SQLite::OPEN_READONLY);
    const SQLite::Transaction snapshot(reader->database());
    return work(*reader);
  });
  const MutexLock lock(mutex_);
  if (reader != nullptr && idle_readers_.size() < kMaxIdleReaders) idle_readers_.push_back(std::move(reader));
  return status;
}

void Database::WriteUntilClosed() {
  while (true) {
    std::vector<PendingWrite*> group;
    {
      MutexLock lock(mutex_);
      while (!closed_ && queue_.empty()) condition_.wait(lock);
      if (queue_.empty()) return;
      group.swap(queue_);
    }
    const absl::Status committed = CatchSqlErrors([&] { return Commit(group); });
    for (PendingWrite* write : group) {
      // A failed commit overrides the write's own error too, which may have depended on another write of the
      // group that is now rolled back.
      if (!committed.ok()) write->status = committed;
      std::promise(std::move(write->done)).set_value();
    }
  }
}

void Database::Shrink() const {
  // A truncating checkpoint waits for readers, so it uses its own connection to avoid blocking the writer. If
  // it fails, the next automatic checkpoint does the work.
  CatchSqlErrors([&] {
    Sql(path_, SQLite::OPEN_READWRITE, /*busy_milliseconds=*/1000).Run("PRAGMA wal_checkpoint(TRUNCATE)");
    return absl::OkStatus();
  }).IgnoreError();
}

absl::Status Database::Commit(const std::vector<PendingWrite*>& group) {
  SQLite::Transaction transaction(writer_.database(), SQLite::TransactionBehavior::IMMEDIATE);
  for (PendingWrite* write : group) {
    writer_.Run("SAVEPOINT write");
    // An SQL exception aborts the whole group, because SQLite may already have rolled the transaction back.
    write->status = write->work(writer_);
    if (!write->status.ok()) writer_.Run("ROLLBACK TO write");
    writer_.Run("RELEASE write");
  }
  transaction.commit();
  return absl::OkStatus();
}

}  // namespace discern
