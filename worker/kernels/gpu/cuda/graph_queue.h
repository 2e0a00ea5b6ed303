#pragma once

#include <memory>

#include "worker/runtime/step_queue.h"

namespace discern {

// Returns a queue that captures steps as CUDA graphs and replays them. UseGpu must have been called. Only a
// build for CUDA defines this function.
std::unique_ptr<StepQueue> MakeGraphQueue();

}  // namespace discern
