#pragma once

#include <span>

#include "server/scheduler/worker_registry.h"

namespace discern {

// If `trial` is queued, sets its `wait_reason` and `waiting` from the connected `workers` and the trial's
// `requirements`.
void SetWaitReason(std::span<const WorkerRegistry::Entry> workers, std::string_view requirements,
                   v1::Trial& trial);

}  // namespace discern
