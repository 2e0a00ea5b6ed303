// Reads and writes a weights file: a safetensors file whose metadata has the model's history.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "discern/v1/spec.pb.h"
#include "worker/models/weights.h"

namespace discern {

// The recorded specs of the trials and stages that trained a model, oldest first.
using History = std::vector<v1::Spec>;

// Returns the content of a weights file. The last spec of `history` is the model's own.
std::string SaveModel(const Weights& weights, const History& history);

// Returns the resolved specs in the weights file `content`. Fails if the file is invalid or has a newer
// format, and throws if its metadata is not JSON.
absl::StatusOr<History> ReadHistory(std::string_view content);

// Overwrites `weights` from the weights file `content`. Fails if the file is invalid or has a newer format,
// or as ReadTensors does.
absl::Status LoadWeights(std::string_view content, const Weights& weights);

}  // namespace discern
