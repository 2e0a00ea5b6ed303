#pragma once

#include "absl/status/statusor.h"
#include "worker/kinds/trial_context.h"

namespace discern {

// Runs one trial in this process, and returns its result. Exceptions become one of these errors:
// - INTERNAL: the cause may be this machine, so another attempt may succeed.
// - RESOURCE_EXHAUSTED: the trial needs a worker with more memory.
// - CANCELLED: `listener` requested a stop, and has received a checkpoint.
// - Any other code: the cause is the spec, so another attempt would fail too.
absl::StatusOr<v1::Result> RunTrial(const v1::Assignment& assignment, const Slot& slot,
                                    TrialListener& listener);

}  // namespace discern
