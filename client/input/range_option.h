// The `range` of a data file: LOW..HIGH, or for integers LOW..HIGH/STEP.
#pragma once

#include <string_view>

#include "client/input/symbol_encoding.h"

namespace discern {

struct IntegerRange {
  absl::int128 low;
  absl::int128 high;
  uint64_t step = 1;
};

// The ends may be in hex, after 0x.
absl::StatusOr<IntegerRange> ParseIntegerRange(std::string_view text);
absl::StatusOr<RealRange> ParseRealRange(std::string_view text);

}  // namespace discern
