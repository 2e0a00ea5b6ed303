#pragma once

#include "client/input/symbol_encoding.h"

namespace discern {

// As EncodeStream, for integers.
absl::StatusOr<Symbols> EncodeIntegerStream(MeasuredStream stream, const v1::DataFile& options,
                                            bool tests_uniformity);

}  // namespace discern
