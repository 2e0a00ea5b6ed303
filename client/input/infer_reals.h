#pragma once

#include "client/input/symbol_encoding.h"

namespace discern {

// As EncodeStream, for reals that are not all whole.
absl::StatusOr<Symbols> EncodeRealStream(const MeasuredStream& stream, const v1::DataFile& options,
                                         bool tests_uniformity);

}  // namespace discern
