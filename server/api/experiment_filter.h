#pragma once

#include "discern/v1/experiment_service.pb.h"

namespace discern {

// Returns whether `experiment` passes every filter that `request` sets.
bool MatchesFilters(const v1::ListExperimentsRequest& request, const v1::Experiment& experiment);

// Clears the parts of a result that only plots and tables need.
void StripPlotData(v1::Result& result);

}  // namespace discern
