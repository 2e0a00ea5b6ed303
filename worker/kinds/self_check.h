// Detects a faulty GPU by comparing its results with the CPU's.
#pragma once

#include <c10/core/ScalarType.h>

#include "absl/status/status.h"
#include "common/data/trial_resources.h"
#include "discern/v1/spec.pb.h"
#include "worker/models/saved_model.h"
#include "worker/runtime/backend.h"

namespace discern {

// Compares `backend` with the CPU's fused layers. It checks the samples and the overlap analysis for
// equality, and then trains each model family in float32 and bf16, some for enough steps that a GPU replays a
// CUDA graph. Returns INTERNAL with a description of the first difference. PrepareProcess must have been
// called.
absl::Status CheckAgainstCpu(Backend backend);

// The parts of CheckAgainstCpu. Their specs must be resolved, and `resources` must have any plug-ins of
// `spec`.

// Checks that a training batch and some test samples are bit-identical to the CPU's.
absl::Status CompareSamples(const v1::Spec& spec, Backend backend, const TrialResources& resources = {});
// Checks that the overlap analysis for the last spec of `history` equals the CPU's. Returns
// FAILED_PRECONDITION if no test sample is a training sample.
absl::Status CompareOverlap(const History& history, Backend backend);
// Checks that training changes the weights as float32 training on the CPU does. `tolerance` bounds the
// relative L2 error of the change.
absl::Status CompareTraining(const v1::Spec& spec, Backend backend, at::ScalarType activation_type,
                             double tolerance, const TrialResources& resources = {});

}  // namespace discern
