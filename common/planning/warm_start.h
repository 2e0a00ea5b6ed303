// Specs that start from a saved model.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "common/schema/resource_name.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// The names of a lease's inputs.
inline constexpr std::string_view kWeightsInput = "weights";
inline constexpr std::string_view kDataInput = "data";
inline constexpr std::string_view kCheckpointInput = "checkpoint";
inline constexpr std::string_view kTrainedInput = "trained";

// The file names of a trial's artifacts.
inline constexpr std::string_view kWeightsFile = "weights.safetensors";
inline constexpr std::string_view kScoresFile = "scores.npy";

// Parses "7", "7/2", or the resource name of either. TrialKey::number is 0 if `text` names only an
// experiment.
absl::StatusOr<TrialKey> ParseStartFrom(std::string_view text);

// Returns the number of the trial that `key`, from ParseStartFrom, refers to in `experiment`. A key without a
// number refers to a search's winner or to the only trial.
absl::StatusOr<int64_t> ResolveSavedTrialNumber(const TrialKey& key, const v1::Experiment& experiment);

// Returns a FieldError about `start_from` if `trial` has no weights to start from.
absl::Status CheckHasWeights(const v1::Trial& trial);

// Resolves the valid `spec`, taking the model settings that it leaves unset from `recorded_ancestor`, the
// spec that trained its initial weights. Fails if those weights do not match the resulting network.
absl::StatusOr<v1::Spec> ResolveWarmStart(v1::Spec spec, const v1::Spec& recorded_ancestor);

}  // namespace discern
