// The artifacts table, and the paths of the artifacts' content.
#pragma once

#include <filesystem>
#include <vector>

#include "common/schema/resource_name.h"
#include "discern/v1/resources.pb.h"
#include "server/store/sql.h"

namespace discern::store {

// The limit for one attempt.
inline constexpr int kMaxArtifacts = 16;

struct StoredArtifact {
  // The id of the attempt that uploaded it.
  int64_t attempt = 0;
  v1::Artifact artifact;
};

// `file_name` must have passed CheckFileName.
std::filesystem::path GetArtifactPath(const std::filesystem::path& directory, int64_t attempt,
                                      const std::string& file_name);

// Returns whether the attempt has fewer than kMaxArtifacts files other than `file_name`.
bool IsWithinArtifactLimit(Sql& sql, int64_t attempt, const std::string& file_name);
void PutArtifact(Sql& sql, int64_t attempt, const std::string& file_name, int64_t size_bytes,
                 const std::string& sha256);

// Deletes the rows of all the trial's artifacts. CollectGarbage removes the files.
void DeleteArtifacts(Sql& sql, const TrialKey& trial);

// Returns the artifacts of the trial's successful attempts, ordered by file name.
std::vector<StoredArtifact> ListArtifacts(Sql& sql, const TrialKey& trial);

}  // namespace discern::store
