#pragma once

#include "discern/v1/result.pb.h"

namespace discern {

// Implements Kind::summarize.
void SummarizeRegression(v1::Result& result);

}  // namespace discern
