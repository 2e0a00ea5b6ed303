#include "server/store/artifacts.h"

#include "absl/strings/str_cat.h"
#include "server/store/attempts.h"

namespace discern::store {

std::filesystem::path GetArtifactPath(const std::filesystem::path& directory, int64_t attempt,
                                      const std::string& file_name) {
  return directory / absl::StrCat(attempt, "-", file_name);
}

bool IsWithinArtifactLimit(Sql& sql, int64_t attempt, const std::string& file_name) {
  return sql.Run("SELECT count(*) FROM artifacts WHERE attempt = ? AND file_name != ?", attempt, file_name) <
         kMaxArtifacts;
}

void PutArtifact(Sql& sql, int64_t attempt, const std::string& file_name, int64_t size_bytes,
                 const std::string& sha256) {
  sql.Run("INSERT OR REPLACE INTO artifacts (attempt, file_name, size_bytes, sha256) VALUES (?, ?, ?, ?)",
          attempt, file_name, size_bytes, sha256);
}

void DeleteArtifacts(Sql& sql, const TrialKey& trial) {
  sql.Run(
      "DELETE FROM artifacts WHERE attempt IN (SELECT id FROM attempts WHERE experiment = ? AND trial = ?)",
      trial.experiment, trial.number);
}

std::vector<StoredArtifact> ListArtifacts(Sql& sql, const TrialKey& trial) {
  std::vector<StoredArtifact> artifacts;
  for (Cursor row = sql.Query(
           "SELECT attempt, file_name, size_bytes, sha256 FROM attempts JOIN artifacts ON attempt = id "
           "WHERE experiment = ? AND trial = ? AND ending = ? ORDER BY file_name",
           trial.experiment, trial.number, kSucceeded);
       row.Next();) {
    StoredArtifact& stored = artifacts.emplace_back();
    stored.attempt = row.GetInteger(0);
    stored.artifact.set_name(FormatArtifactName({trial, row.GetText(1)}));
    stored.artifact.set_size_bytes(row.GetInteger(2));
    stored.artifact.set_sha256(row.GetText(3));
  }
  return artifacts;
}

}  // namespace discern::store
