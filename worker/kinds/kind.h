// How a worker runs an experiment kind. Each kind defines its row in its own subdirectory, and is listed in
// registry.cc. common/kinds and client/kinds have a registry with the same keys.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/kinds/kind.h"
#include "worker/kinds/train_and_test.h"
#include "worker/kinds/trial_context.h"
#include "worker/runtime/memory.h"
#include "worker/tasks/task_module.h"

namespace discern {

// A row of the registry. Its functions take resolved specs.
struct WorkerKind {
  // Equal to Kind::name.
  std::string_view name;
  // Runs one trial. It fails with the status codes that RunTrial documents, and may throw.
  absl::StatusOr<v1::Result> (*run)(const TrialContext& trial) = TrainAndTest;
  // Makes the loss, validation and test. Null exactly if Kind::make_source is null.
  TaskFactory make_task = nullptr;
  // Returns the kind's own part of the trial's memory estimate. If null, KindMemory's defaults apply.
  KindMemory (*estimate_memory)(const v1::Spec& spec) = nullptr;
  // Writes the completed `stages` into the kind's section of `spec`. TrainAndTest requires it of a kind that
  // has Kind::staged_training.
  void (*record_stages)(const Stages& stages, v1::Spec& spec) = nullptr;
};

// The rows of the registry.
std::span<const WorkerKind> ListWorkerKinds();

// `spec` must have a kind.
const WorkerKind& GetWorkerKind(const v1::Spec& spec);

// Calls WorkerKind::make_task for the kind of `context.spec`.
std::unique_ptr<TaskModule> MakeTaskModule(const TaskContext& context);

}  // namespace discern
