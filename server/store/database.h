#pragma once

#include <condition_variable>
#include <filesystem>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/base/mutex.h"
#include "server/store/migrations.h"
#include "server/store/sql.h"

namespace discern {

// The coordinator's SQLite database, with one writer thread and a pool of read-only connections. Thread-safe.
class Database {
 public:
  using Work = absl::FunctionRef<absl::Status(Sql&)>;

  // Creates the file or applies its missing `migrations`. Returns FAILED_PRECONDITION, and changes nothing,
  // if the file is from a newer version.
  static absl::StatusOr<std::unique_ptr<Database>> Open(
      const std::filesystem::path& path, std::span<const char* const> migrations = Migrations());
  ~Database();

  // Runs `work` on the writer thread, and returns OK only once its changes are on disk. On an error, all of
  // its changes are rolled back. Concurrent writes share one commit. Returns RESOURCE_EXHAUSTED if the disk
  // is full.
  absl::Status Write(Work work);

  // Runs `work` on one snapshot, without waiting for the writer or for other readers.
  absl::Status Read(Work work);

  // Checkpoints and truncates the write-ahead log, which returns the space of deleted rows to the file
  // system.
  void Shrink() const;

 private:
  struct PendingWrite;

  explicit Database(const std::filesystem::path& path);
  void WriteUntilClosed();
  // Runs the writes of `group` in one transaction, each in its own savepoint.
  absl::Status Commit(const std::vector<PendingWrite*>& group);

  const std::filesystem::path path_;
  Sql writer_;

  Mutex mutex_;
  std::vector<std::unique_ptr<Sql>> idle_readers_ ABSL_GUARDED_BY(mutex_);
  std::vector<PendingWrite*> queue_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;

  // Wakes the writer thread when `queue_` or `closed_` changes.
  std::condition_variable condition_;
  std::jthread writer_thread_;
};

}  // namespace discern
