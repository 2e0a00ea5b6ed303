#pragma once

#include "client/input/symbol_encoding.h"

namespace discern {

// Encodes a stream by the distribution that `options` state or that its values show. With `tests_uniformity`,
// returns an AmbiguityError if two plausible distributions would give different verdicts.
absl::StatusOr<Symbols> EncodeStream(Values values, const v1::DataFile& options, bool tests_uniformity);

}  // namespace discern
