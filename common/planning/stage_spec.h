#pragma once

#include "discern/v1/spec.pb.h"

namespace discern {

// Returns the resolved spec that trains `stage` of the resolved `spec`. Each `stage_number` has its own seed,
// and so its own samples.
v1::Spec MakeStageSpec(const v1::Spec& spec, const v1::Stage& stage, int stage_number);

}  // namespace discern
