#include "server/store/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "absl/strings/numbers.h"
#include "common/base/file.h"
#include "common/base/status.h"
#include "common/base/stopwatch.h"
#include "server/store/experiments.h"
#include "server/store/inputs.h"

namespace discern::store {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kReserveFile = "reserve";
constexpr off_t kReserveBytes = 4 << 20;

// Removes the files that the table `garbage` lists. Does nothing while a backup holds the lock.
absl::Status RemoveDiscardedFiles(Database& database, const fs::path& state_directory) {
  // The list comes from a read, which sees only committed deletions. A write could see one that is later
  // rolled back.
  std::vector<std::string> files;
  RETURN_IF_ERROR(database.Read([&](Sql& sql) {
    for (Cursor row = sql.Query("SELECT file FROM garbage"); row.Next();) files.push_back(row.GetText(0));
    return absl::OkStatus();
  }));
  if (files.empty()) return absl::OkStatus();
  const absl::StatusOr<UniqueFd> lock = LockFile(state_directory / kFilesLockFile, LOCK_EX | LOCK_NB);
  if (!lock.ok()) return absl::IsUnavailable(lock.status()) ? absl::OkStatus() : lock.status();
  return database.Write([&](Sql& sql) {
    for (const std::string& file : files) {
      // PutData deletes the row if the same data has been uploaded again since the read.
      if (sql.Run("DELETE FROM garbage WHERE file = ? RETURNING 1", file) == 1)
        unlink((state_directory / kArtifactDirectory / file).c_str());
    }
    return absl::OkStatus();
  });
}

}  // namespace

std::map<std::string, std::string> ListReferencedFiles(Sql& sql) {
  std::map<std::string, std::string> files;
  for (Cursor row = sql.Query("SELECT file, sha256 FROM files"); row.Next();)
    files[row.GetText(0)] = row.GetText(1);
  return files;
}

absl::Status CollectGarbage(Database& database, const fs::path& state_directory, double seconds) {
  RETURN_IF_ERROR(RemoveDiscardedFiles(database, state_directory));
  const Stopwatch clock;
  int purge_count = 0;
  for (bool found = true; found && clock.GetElapsedSeconds() < seconds; purge_count += found ? 1 : 0) {
    RETURN_IF_ERROR(database.Write([&](Sql& sql) {
      ExpirePendingUploads(sql, absl::Now());
      found = PurgeDeleted(sql);
      return absl::OkStatus();
    }));
  }
  if (purge_count > 0) database.Shrink();
  return absl::OkStatus();
}

void ReserveDiskSpace(const fs::path& state_directory) {
  std::error_code error;
  if (fs::exists(state_directory / kReserveFile, error) ||
      fs::space(state_directory, error).available < 4 * kReserveBytes)
    return;
  if (const auto file = UniqueFd::Open(state_directory / kReserveFile, O_WRONLY | O_CREAT); file.ok())
    posix_fallocate(file->get(), 0, kReserveBytes);
}

absl::Status RetryWithReservedSpace(const fs::path& state_directory, absl::FunctionRef<absl::Status()> work) {
  const absl::Status status = work();
  return absl::IsResourceExhausted(status) && unlink((state_directory / kReserveFile).c_str()) == 0 ? work()
                                                                                                    : status;
}

absl::Status RemoveOrphans(Database& database, const fs::path& state_directory) {
  const absl::StatusOr<UniqueFd> lock = LockFile(state_directory / kFilesLockFile, LOCK_EX | LOCK_NB);
  if (!lock.ok() || !fs::is_directory(state_directory / kArtifactDirectory)) return absl::OkStatus();
  return database.Write([&](Sql& sql) {
    const std::map<std::string, std::string> referenced_files = ListReferencedFiles(sql);
    const int64_t last_attempt = sql.Run("SELECT seq FROM sqlite_sequence WHERE name = 'attempts'");
    for (const fs::path& path : fs::directory_iterator(state_directory / kArtifactDirectory)) {
      const std::string file = path.filename();
      if (referenced_files.contains(file)) continue;
      // Files with an attempt id above `last_attempt` are kept: they belong to another database, and may be
      // the only copy.
      std::string_view number = file;
      if (number.starts_with(kCheckpointPrefix)) number.remove_prefix(kCheckpointPrefix.size());
      int64_t attempt = 0;
      if (path.extension() == ".part" || file.starts_with("data-") ||
          (absl::SimpleAtoi(number.substr(0, number.find('-')), &attempt) && attempt <= last_attempt))
        unlink(path.c_str());
    }
    sql.Run("DELETE FROM data WHERE sha256 NOT IN (SELECT input FROM uses)");
    return absl::OkStatus();
  });
}

}  // namespace discern::store
