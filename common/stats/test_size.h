#pragma once

#include <cstdint>

#include "discern/v1/result.pb.h"

namespace discern {

// Returns 0 if a perfect classifier would have a p-value below `alpha` on the unseen samples of `overlap`.
// Otherwise returns the sample count that it would need; for a labelled set, at the same class proportions.
// `alpha` must already include any correction for multiple tests.
uint32_t CountRequiredSamples(const v1::Overlap& overlap, double alpha);

}  // namespace discern
