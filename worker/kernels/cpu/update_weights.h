#pragma once

#include "worker/kernels/update_rule.h"

namespace discern::cpu {

// Calls kernel(i) for each i from `begin` to before `end`, with vector instructions on the calling thread.
void UpdateWeights(const UpdateWeightKernel& kernel, int64_t begin, int64_t end);

}  // namespace discern::cpu
