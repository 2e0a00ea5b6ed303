#pragma once

#include <vector>

#include "client/output/table.h"
#include "discern/v1/result.pb.h"

namespace discern {

// A classifier's metric rows, and those of the summed pairs and the classical baselines if `result` has them.
std::vector<Row> FormatDifferentialRows(const v1::Result& result);

}  // namespace discern
