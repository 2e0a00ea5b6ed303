// Detects rows that are not just a list of values wrapped into lines.
#pragma once

#include "client/input/value_stats.h"

namespace discern {

// Whether every row of `sample` is ascending, or every row is descending.
bool AreRowsSorted(const ValueSample& sample, size_t row_length);

// Returns an AmbiguityError if the rows of `stream` look sorted or drawn without replacement, or if its
// columns look like separate streams. Read as one list, each of these would give a false finding.
absl::Status CheckRowsAreList(const MeasuredStream& stream);

}  // namespace discern
