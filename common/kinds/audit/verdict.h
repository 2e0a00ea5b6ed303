// An audit's verdict and summary, from the tests of its rounds.
#pragma once

#include "common/kinds/p_values.h"

namespace discern {

// Implements Kind::compute_p_values. Corrects the tests of all rounds together, and copies one into `result`:
// that of the highest round that was distinguished, or else the first.
PValues ComputeAuditPValues(v1::Result& result, size_t trial_count);

// Implements Kind::summarize, and also sets the margin.
void SummarizeAudit(v1::Result& result);

}  // namespace discern
