#include "server/store/inputs.h"

#include "common/base/status.h"
#include "common/data/uploads.h"
#include "common/kinds/kind.h"
#include "common/planning/warm_start.h"
#include "common/rpc/channel.h"
#include "common/schema/field_error.h"
#include "server/store/artifacts.h"
#include "server/store/experiments.h"

namespace discern::store {
namespace {

constexpr absl::Duration kPendingUploadTimeout = absl::Hours(24);

// Returns the trial whose weights `start_from` names.
absl::StatusOr<TrialKey> FindSavedTrial(Sql& sql, const std::string& start_from) {
  ASSIGN_OR_RETURN(TrialKey key, ParseStartFrom(start_from));
  const absl::StatusOr<v1::Experiment> experiment = GetExperiment(sql, key.experiment);
  if (!experiment.ok()) return FieldError("start_from", experiment.status().message());
  ASSIGN_OR_RETURN(key.number, ResolveSavedTrialNumber(key, *experiment));
  return key;
}

void DecrementPendingUploads(Sql& sql, const std::string& sha256) {
  sql.Run("UPDATE pending_uploads SET count = max(count - 1, 0) WHERE sha256 = ?", sha256);
}

// Deletes the pending uploads whose count is 0, and their data if no experiment uses it.
void DeleteEndedUploads(Sql& sql) {
  sql.Run(
      "DELETE FROM data WHERE sha256 IN (SELECT sha256 FROM pending_uploads WHERE count = 0) "
      "AND NOT EXISTS (SELECT 1 FROM uses WHERE input = sha256)");
  sql.Run("DELETE FROM pending_uploads WHERE count = 0");
}

}  // namespace

std::optional<int64_t> FindDataSize(Sql& sql, const std::string& sha256) {
  Cursor row = sql.Query("SELECT size_bytes FROM data WHERE sha256 = ?", sha256);
  return row.Next() ? std::optional(row.GetInteger(0)) : std::nullopt;
}

void PutData(Sql& sql, const std::string& sha256, int64_t size_bytes, absl::Time now) {
  sql.Run("INSERT OR IGNORE INTO data (sha256, size_bytes) VALUES (?, ?)", sha256, size_bytes);
  sql.Run("DELETE FROM garbage WHERE file = ?", GetDataFileName(sha256));
  sql.Run(
      "INSERT INTO pending_uploads VALUES (?1, 1, ?2) "
      "ON CONFLICT DO UPDATE SET count = count + 1, upload_time = ?2",
      sha256, absl::ToUnixMicros(now));
}

void ReleasePendingUploads(Sql& sql, const v1::Spec& spec) {
  for (const v1::Upload& upload : spec.uploads()) DecrementPendingUploads(sql, upload.sha256());
  DecrementPendingUploads(sql, GetInputData(spec));
  DeleteEndedUploads(sql);
}

void ExpirePendingUploads(Sql& sql, absl::Time now) {
  sql.Run("UPDATE pending_uploads SET count = 0 WHERE upload_time < ?",
          absl::ToUnixMicros(now - kPendingUploadTimeout));
  DeleteEndedUploads(sql);
}

void PutCheckpoint(Sql& sql, const TrialKey& trial, const std::string& file, int64_t size_bytes,
                   const std::string& sha256) {
  DeleteCheckpoint(sql, trial);
  sql.Run("INSERT INTO checkpoints (experiment, trial, file, size_bytes, sha256) VALUES (?, ?, ?, ?, ?)",
          trial.experiment, trial.number, file, size_bytes, sha256);
}

void DeleteCheckpoint(Sql& sql, const TrialKey& trial) {
  sql.Run("DELETE FROM checkpoints WHERE experiment = ? AND trial = ?", trial.experiment, trial.number);
}

absl::Status RegisterInputs(Sql& sql, int64_t experiment, const v1::Spec& spec) {
  const auto register_input = [&](const std::string& input) {
    sql.Run("INSERT OR IGNORE INTO uses VALUES (?, ?)", experiment, input);
  };
  if (!spec.start_from().empty()) {
    ASSIGN_OR_RETURN(const TrialKey saved, FindSavedTrial(sql, spec.start_from()));
    register_input(FormatExperimentName(saved.experiment));
  }
  for (const v1::Upload& upload : spec.uploads()) {
    if (FindDataSize(sql, upload.sha256()) != static_cast<int64_t>(GetUploadSize(upload)))
      return FieldError("uploads", "describes " + upload.file().path() + ", and the server has no such data");
    register_input(upload.sha256());
  }
  const std::string data = GetInputData(spec);
  if (data.empty()) return absl::OkStatus();
  const std::string data_path = absl::StrCat(GetKind(spec).name, ".data");
  const std::optional<int64_t> size = FindDataSize(sql, data);
  if (!size) return FieldError(data_path, "names no data that was uploaded");
  if (*size > kMaxUploadBytes) return FieldError(data_path, "may be 1 GiB at most");
  register_input(data);
  return absl::OkStatus();
}

int64_t FindDependentExperiment(Sql& sql, int64_t experiment) {
  return sql.Run(
      "SELECT id FROM uses JOIN experiments ON id = experiment WHERE input = ? AND state <= 2 LIMIT 1",
      FormatExperimentName(experiment));
}

void DeleteUnsharedData(Sql& sql, int64_t experiment) {
  sql.Run(
      "DELETE FROM data WHERE sha256 IN (SELECT input FROM uses WHERE experiment = ?1) "
      "AND NOT EXISTS (SELECT 1 FROM uses WHERE input = sha256 AND experiment != ?1)",
      experiment);
}

absl::StatusOr<v1::Spec> GetSavedSpec(Sql& sql, const std::string& start_from) {
  ASSIGN_OR_RETURN(const TrialKey key, FindSavedTrial(sql, start_from));
  ASSIGN_OR_RETURN(const v1::Trial trial, GetTrial(sql, key));
  RETURN_IF_ERROR(CheckHasWeights(trial));
  return trial.result().spec();
}

std::vector<Input> ListInputs(Sql& sql, const TrialKey& trial, const v1::Spec& spec) {
  std::vector<Input> inputs;
  const auto add = [&](std::string_view name, const std::string& file, int64_t size,
                       const std::string& sha256) {
    v1::Artifact& artifact = inputs.emplace_back(v1::Artifact(), file).artifact;
    artifact.set_name(name);
    artifact.set_size_bytes(size);
    artifact.set_sha256(sha256);
  };
  if (Cursor row =
          sql.Query("SELECT file, size_bytes, sha256 FROM checkpoints WHERE experiment = ? AND trial = ?",
                    trial.experiment, trial.number);
      row.Next()) {
    add(kCheckpointInput, row.GetText(0), row.GetInteger(1), row.GetText(2));
  }
  const auto add_weights = [&](std::string_view name, const TrialKey& owner) {
    for (const auto& [attempt, artifact] : ListArtifacts(sql, owner)) {
      if (const std::string file(kWeightsFile); artifact.name() == FormatArtifactName({owner, file}))
        add(name, GetArtifactPath("", attempt, file), artifact.size_bytes(), artifact.sha256());
    }
  };
  // A trial has weights of its own only if it is a search's winner, which runs again to be tested.
  add_weights(kTrainedInput, trial);
  for (const v1::Upload& upload : spec.uploads())
    add(upload.sha256(), GetDataFileName(upload.sha256()), static_cast<int64_t>(GetUploadSize(upload)),
        upload.sha256());
  if (spec.start_from().empty()) return inputs;
  if (const absl::StatusOr<TrialKey> saved = FindSavedTrial(sql, spec.start_from()); saved.ok())
    add_weights(kWeightsInput, *saved);
  const std::string data = GetInputData(spec);
  if (const std::optional<int64_t> size = FindDataSize(sql, data))
    add(kDataInput, GetDataFileName(data), *size, data);
  return inputs;
}

}  // namespace discern::store
