// Validates `siamese.first` and `siamese.second`, and fills in their defaults.
#pragma once

#include "absl/status/status.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// Resolves both sources, and rejects a pair whose block layouts or symbol ranges differ.
absl::Status ResolveSequenceSources(v1::Spec& spec);

// Applies InheritKey to each cipher of the valid `source`, if its keys are fixed.
void InheritSourceKeys(const v1::SequenceSource& ancestor, v1::SequenceSource& source);

}  // namespace discern
