// Builds the network that a trial trains or tests.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "worker/kinds/trial_context.h"
#include "worker/tasks/task_module.h"

namespace discern {

// A network with its samples and its task. It must not be moved, since `task` refers to `spec`.
struct TrialModel {
  // Has the precision that was chosen for the slot's device.
  v1::Spec spec;
  // The specs that trained the saved model, or none if the weights are new.
  History history;
  std::unique_ptr<Network> network;
  // Both are null if the kind of `spec` has no samples of its own.
  std::unique_ptr<CircuitSource> source;
  std::unique_ptr<TaskModule> task;
};

struct TrialModelOptions {
  // The content of a weights file to load. Without one, the weights are initialized from the spec's seed.
  std::optional<std::string_view> saved_model = std::nullopt;
  // Whether to return RESOURCE_EXHAUSTED if training and testing the spec would exceed the slot's memory.
  bool checks_memory = true;
};

// Builds the model of the resolved `spec` on the trial's slot, and logs its size. Sets `result.provenance`
// and `result.speed.device`.
absl::StatusOr<std::unique_ptr<TrialModel>> BuildTrialModel(const TrialContext& trial, v1::Spec spec,
                                                            const TrialModelOptions& options,
                                                            v1::Result& result);

// Returns `spec` with bf16 replaced by PRECISION_AUTO, so that weights that were trained on another processor
// can run on one that lacks bf16.
v1::Spec MakeBf16Optional(v1::Spec spec);

}  // namespace discern
