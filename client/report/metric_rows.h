#pragma once

#include <vector>

#include "client/output/table.h"
#include "discern/v1/result.pb.h"

namespace discern {

// Returns the test metrics, speed and provenance of a `result` that has a test. Each row is a heading and
// one line of text.
std::vector<Row> FormatMetricRows(const v1::Result& result);

}  // namespace discern
