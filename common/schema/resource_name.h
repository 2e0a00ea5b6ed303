// The names of the API's resources, such as "experiments/7/trials/2/artifacts/weights.safetensors".
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace discern {

struct TrialKey {
  int64_t experiment = 0;
  // The trial's number within its experiment, starting at 1.
  int64_t number = 0;
};

struct ArtifactKey {
  TrialKey trial;
  std::string file_name;
};

std::string FormatExperimentName(int64_t id);
std::string FormatTrialName(const TrialKey& key);
std::string FormatArtifactName(const ArtifactKey& key);

// Returns the part of a slot's name before the first '-', which all slots of one worker process share.
inline std::string GetWorkerProcessId(std::string_view worker_name) {
  return std::string(worker_name.substr(0, worker_name.find('-')));
}

// The Parse functions return INVALID_ARGUMENT for a malformed `name`.
absl::StatusOr<int64_t> ParseExperimentName(std::string_view name);
absl::StatusOr<TrialKey> ParseTrialName(std::string_view name);
absl::StatusOr<ArtifactKey> ParseArtifactName(std::string_view name);

// Rejects an artifact's file name that could be a path, a hidden file or a command-line option.
absl::Status CheckFileName(std::string_view file_name);

}  // namespace discern
