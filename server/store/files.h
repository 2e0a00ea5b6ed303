// Keeps the files of a state directory consistent with its database. A file is written before its row is
// committed, and removed only after the row's deletion is committed.
#pragma once

#include <filesystem>

#include "server/store/database.h"

namespace discern::store {

inline constexpr std::string_view kDatabaseFile = "discern.db";
inline constexpr std::string_view kArtifactDirectory = "artifacts";
inline constexpr std::string_view kCheckpointPrefix = "checkpoint-";
// Backups take it with LOCK_SH; garbage collection takes it with LOCK_EX.
inline constexpr std::string_view kFilesLockFile = "files.lock";

// Returns the SHA-256 of each file in kArtifactDirectory that the database refers to, by file name.
std::map<std::string, std::string> ListReferencedFiles(Sql& sql);

// Removes the files whose rows were deleted, unless a backup is running. Then expires pending uploads and
// purges deleted experiments, for at most about `seconds`.
absl::Status CollectGarbage(Database& database, const std::filesystem::path& state_directory, double seconds);

// Allocates a 4 MiB reserve file if the disk has enough free space, because even a deletion needs space for
// its log.
void ReserveDiskSpace(const std::filesystem::path& state_directory);
// Runs `work`. If that returns RESOURCE_EXHAUSTED, removes the reserve file and runs it once more.
absl::Status RetryWithReservedSpace(const std::filesystem::path& state_directory,
                                    absl::FunctionRef<absl::Status()> work);

// Removes the files of interrupted uploads, and the uploaded data that no experiment uses. No upload may be
// in progress. Does nothing while a backup is running.
absl::Status RemoveOrphans(Database& database, const std::filesystem::path& state_directory);

}  // namespace discern::store
