#include "server/store/backup.h"

#include <sys/file.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/ciphers/plugin/load.h"
#include "common/rpc/access.h"
#include "server/store/files.h"

namespace discern::store {
namespace {

namespace fs = std::filesystem;

// Expected SHA-256 by path relative to the state directory; "" if none is recorded.
using Manifest = std::map<fs::path, std::string>;

// Returns DATA_LOSS, and creates no file, if `from` cannot be read or does not have `expected_sha256`.
absl::Status CopyVerifiedFile(const fs::path& from, const fs::path& to, const std::string& expected_sha256) {
  ASSIGN_OR_RETURN(AtomicFile copy, AtomicFile::Create(to, 0600));
  Sha256 hash;
  absl::Status write_status;
  absl::Status status = ReadChunks(from, [&](std::string_view chunk) {
    hash.Update(chunk);
    return write_status = copy.Append(chunk);
  });
  // RESOURCE_EXHAUSTED (EMFILE, ENOMEM) says nothing about the source file.
  if (!write_status.ok() || absl::IsResourceExhausted(status)) return status;
  if (!status.ok()) return absl::DataLossError(status.message());
  if (!expected_sha256.empty() && hash.Finish() != expected_sha256)
    return absl::DataLossError(from.string() + " does not match its checksum");
  RETURN_IF_ERROR(copy.Commit());
  // Preserves the modification time, because a worker offers only the most recently modified plug-ins.
  fs::last_write_time(to, fs::last_write_time(from));
  return absl::OkStatus();
}

// Copies a snapshot of the database and checks its integrity. Returns the files that the copy refers to.
absl::StatusOr<Manifest> CopyDatabase(const fs::path& from, const fs::path& to) {
  Sql(from, SQLite::OPEN_READONLY).Run("VACUUM INTO ?", to.string());
  Manifest manifest;
  ASSIGN_OR_RETURN(std::unique_ptr<Database> copy, Database::Open(to));
  RETURN_IF_ERROR(copy->Write([&](Sql& sql) {
    if (sql.Run("SELECT min(integrity_check = 'ok') FROM pragma_integrity_check") != 1)
      return absl::DataLossError(from.string() + " is damaged");
    for (const auto& [file, sha256] : ListReferencedFiles(sql))
      manifest[fs::path(kArtifactDirectory) / file] = sha256;
    sql.Run("INSERT OR IGNORE INTO unused_copy VALUES (1)");
    return absl::OkStatus();
  }));
  copy.reset();
  // A database in WAL mode cannot be opened on a read-only file system.
  Sql(to, SQLite::OPEN_READWRITE).Run("PRAGMA journal_mode = DELETE");
  RETURN_IF_ERROR(SyncToDisk(to));
  return manifest;
}

// Adds the files that the database does not list.
void AddSecretsAndPlugins(const fs::path& state_directory, Manifest& manifest) {
  // The secrets are copied so that existing access files stay valid after a restore.
  for (const fs::path file :
       {kClientAccessFile, kWorkerAccessFile, kMetricsTokenFile, kCertificateFile, kKeyFile}) {
    if (fs::exists(state_directory / file)) manifest[file] = "";
  }
  if (!fs::is_directory(state_directory / kPluginDirectory)) return;
  for (const fs::path& path : fs::directory_iterator(state_directory / kPluginDirectory)) {
    if (!fs::is_regular_file(path) || path.extension() == ".part") continue;
    // The client installs each plug-in under its SHA-256.
    const std::string stem = path.stem();
    manifest[kPluginDirectory / path.filename()] = IsSha256(stem) ? stem : "";
  }
}

// Copies the database and every intact file to the directory `to`. Returns an error message for each file
// that was omitted.
absl::StatusOr<std::vector<std::string>> CopyIntactFiles(const fs::path& from, const fs::path& to) {
  // If the lock file cannot be created, `from` is read-only and so has no server.
  const absl::StatusOr<UniqueFd> lock = LockFile(from / kFilesLockFile, LOCK_SH);
  RETURN_IF_ERROR(CreatePrivateDirectory(to));
  ASSIGN_OR_RETURN(Manifest manifest, CopyDatabase(from / kDatabaseFile, to / kDatabaseFile));
  AddSecretsAndPlugins(from, manifest);
  std::vector<std::string> omissions;
  for (const auto& [path, sha256] : manifest) {
    RETURN_IF_ERROR(CreatePrivateDirectory((to / path).parent_path()));
    const absl::Status status = CopyVerifiedFile(from / path, to / path, sha256);
    if (absl::IsDataLoss(status)) {
      omissions.emplace_back(status.message());
    } else {
      RETURN_IF_ERROR(status);
    }
  }
  RETURN_IF_ERROR(SyncToDisk(to));
  return omissions;
}

}  // namespace

absl::Status CopyStateDirectory(const fs::path& from, const fs::path& to) {
  return CatchExceptions([&] {
    if (!fs::exists(from / kDatabaseFile))
      return absl::InvalidArgumentError(absl::StrCat(from.string(), " has no ", kDatabaseFile));
    const bool is_new = !fs::exists(to);
    RETURN_IF_ERROR(CreatePrivateDirectory(to));
    for (const fs::path& path : fs::directory_iterator(to)) {
      if (path.filename() != "lost+found")
        return absl::InvalidArgumentError(to.string() + " is not empty; name a new directory");
    }
    // The staging directory is inside `to`, which may be a mount point: a rename cannot cross file systems.
    const fs::path staging_directory = to / "draft.part";
    const absl::Cleanup discard = [&] {
      std::error_code ignored;
      fs::remove_all(staging_directory, ignored);
      if (is_new) fs::remove(to, ignored);
    };
    ASSIGN_OR_RETURN(const std::vector<std::string> omissions, CopyIntactFiles(from, staging_directory));
    for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(staging_directory), {})) {
      if (path.filename() != kDatabaseFile) fs::rename(path, to / path.filename());
    }
    RETURN_IF_ERROR(SyncToDisk(to));
    fs::rename(staging_directory / kDatabaseFile, to / kDatabaseFile);
    RETURN_IF_ERROR(SyncToDisk(to));
    if (omissions.empty()) return absl::OkStatus();
    return absl::DataLossError(absl::StrCat(to.string(), " is usable, and has everything except ",
                                            FormatCount(omissions.size(), "damaged or missing file"), ": ",
                                            absl::StrJoin(omissions, "; ")));
  });
}

void SkipIdsIfCopied(Sql& sql, absl::Time now) {
  if (sql.Run("DELETE FROM unused_copy RETURNING 1") == 0) return;
  // The row is absent until the first experiment is inserted.
  const int64_t last_id = sql.Run("DELETE FROM sqlite_sequence WHERE name = 'experiments' RETURNING seq");
  sql.Run("INSERT INTO sqlite_sequence VALUES ('experiments', ?)",
          std::max(last_id, absl::ToUnixMillis(now)));
}

}  // namespace discern::store
