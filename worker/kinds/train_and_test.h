#pragma once

#include "absl/status/statusor.h"
#include "worker/kinds/trial_context.h"

namespace discern {

// The default of WorkerKind::run. Trains the spec's model, tests it, assigns a verdict, and reports the
// weights file. A search splits this work: it has each of its points trained without a test, and then its
// winner tested in another assignment.
absl::StatusOr<v1::Result> TrainAndTest(const TrialContext& trial);

}  // namespace discern
