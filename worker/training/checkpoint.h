// A checkpoint is the content of a safetensors file that has the complete state of a trial's training.
#pragma once

#include <span>
#include <vector>

#include "discern/v1/checkpoint.pb.h"
#include "worker/models/tensor_file.h"
#include "worker/models/weights.h"

namespace discern {

// The tensors that one Trainer saves and restores.
struct TrainingTensors {
  const Weights& weights;
  // Optimizer::moments().
  const at::Tensor& moments;
  // A copy of Weights::values() at the best validation.
  const at::Tensor& best_values;
};

std::string SaveCheckpoint(const v1::TrainingState& state, const TrainingTensors& tensors);

// Overwrites `tensors` from the checkpoint `content`, and returns its state. Returns FAILED_PRECONDITION if
// its format is newer, and another error if it is corrupt. After an error, no tensor has changed.
absl::StatusOr<v1::TrainingState> LoadCheckpoint(std::string_view content, const TrainingTensors& tensors);

// Returns the checkpoint of a trial with stages. `stage_weights` has a copy of `weights.values()` for each
// completed stage. `training_checkpoint` is the result of SaveCheckpoint for the training in progress, or ""
// if there is none. It is merged into the result, which LoadCheckpoint therefore also accepts.
std::string SaveStagedCheckpoint(const v1::StagedTrainingState& state, const Weights& weights,
                                 std::span<const at::Tensor> stage_weights,
                                 std::string_view training_checkpoint);

struct StagedCheckpoint {
  v1::StagedTrainingState state;
  // One for each of `state.stage_results`.
  std::vector<at::Tensor> stage_weights;
  // Whether the checkpoint also has the state of a Trainer, for LoadCheckpoint.
  bool has_training_state = false;
};

// `weights` gives the names and shapes, and does not change. Fails as LoadCheckpoint does.
absl::StatusOr<StagedCheckpoint> LoadStagedCheckpoint(std::string_view content, const Weights& weights);

}  // namespace discern
