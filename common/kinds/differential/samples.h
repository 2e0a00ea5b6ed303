// The samples of Gohr's distinguishing games (ePrint 2019/037), with a fresh key for each sample.
#pragma once

#include <memory>

#include "common/data/circuit_source.h"
#include "common/data/trial_resources.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// Implements Kind::get_shape.
SampleShape GetDifferentialShape(const v1::Spec& spec);

// Implements Kind::make_source.
std::unique_ptr<CircuitSource> MakeDifferentialSource(const v1::Spec& spec, const TrialResources& resources);

}  // namespace discern
