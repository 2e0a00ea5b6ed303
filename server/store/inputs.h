// The inputs of trials: uploaded data, their own checkpoints, and the weights of finished trials.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/schema/resource_name.h"
#include "discern/v1/resources.pb.h"
#include "server/store/sql.h"

namespace discern::store {

struct Input {
  // The entry for v1::Lease.inputs.
  v1::Artifact artifact;
  // The file's name in the artifact directory.
  std::string file;
};

// `sha256` must have passed IsSha256.
inline std::string GetDataFileName(const std::string& sha256) { return "data-" + sha256; }
std::optional<int64_t> FindDataSize(Sql& sql, const std::string& sha256);
// Records an upload, which is pending until ReleasePendingUploads or ExpirePendingUploads ends it.
void PutData(Sql& sql, const std::string& sha256, int64_t size_bytes, absl::Time now);
// Ends one pending upload of each SHA-256 that `spec` names, after its submit was accepted or rejected.
// Deletes the data if no experiment uses it and no other upload of it is pending.
void ReleasePendingUploads(Sql& sql, const v1::Spec& spec);
// Ends the uploads that have been pending for a day, and deletes their data if no experiment uses it.
void ExpirePendingUploads(Sql& sql, absl::Time now);

// Replaces the trial's checkpoint. A trial has at most one.
void PutCheckpoint(Sql& sql, const TrialKey& trial, const std::string& file, int64_t size_bytes,
                   const std::string& sha256);
void DeleteCheckpoint(Sql& sql, const TrialKey& trial);

// Records the inputs of `spec` as used by `experiment`, which protects them from deletion. Returns a
// FieldError if one does not exist.
absl::Status RegisterInputs(Sql& sql, int64_t experiment, const v1::Spec& spec);
// Returns the id of an unfinished experiment that starts from the weights of `experiment`, or 0.
int64_t FindDependentExperiment(Sql& sql, int64_t experiment);
// Deletes the uploaded data that `experiment` uses and no other experiment does.
void DeleteUnsharedData(Sql& sql, int64_t experiment);

// Returns the spec in the result of the trial that `start_from` names. Errors are FieldErrors.
absl::StatusOr<v1::Spec> GetSavedSpec(Sql& sql, const std::string& start_from);

// Returns the files that a worker may download for `trial`, whose spec is `spec`.
std::vector<Input> ListInputs(Sql& sql, const TrialKey& trial, const v1::Spec& spec);

}  // namespace discern::store
