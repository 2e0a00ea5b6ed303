#pragma once

#include <span>

#include "discern/v1/resources.pb.h"

namespace discern {

// Returns the state, result and error of a finished experiment. `trials` are all of its trials, and
// `grid_trials` those that get a verdict: one for each grid point and repeat, which for a search is its
// winner. Assigns the verdicts in `grid_trials`, corrected together for their number.
v1::Experiment AggregateResults(const v1::Spec& spec, std::span<const v1::Trial> trials,
                                std::span<v1::Trial> grid_trials);

}  // namespace discern
