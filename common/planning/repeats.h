// Groups an experiment's trials into the rows of its result table.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/stats/inference.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// Returns one trial for each repeat of each grid point, in grid order. A search is represented by its winner,
// or else by a trial whose state explains why it has none. The searched parameters are removed from that
// trial's `parameters`.
std::vector<v1::Trial> ListGridTrials(const v1::Spec& spec, std::span<const v1::Trial> trials);

inline std::vector<v1::Trial> ListGridTrials(const v1::Experiment& experiment) {
  return ListGridTrials(experiment.spec(),
                        std::vector(experiment.trials().begin(), experiment.trials().end()));
}

// Splits the result of ListGridTrials into one span for each grid point.
std::vector<std::span<const v1::Trial>> GroupRepeats(const v1::Spec& spec,
                                                     std::span<const v1::Trial> grid_trials);

// A test accuracy, or the MSE of a regression, with its 95% confidence interval.
struct Estimate {
  double value = 0;
  Interval interval = {value, value};
};

// `result` must have `test`.
Estimate GetTestEstimate(const v1::Result& result);
// Returns the mean over the tested `repeats`, the trial's own estimate if there is only one, or nothing if
// there is none.
std::optional<Estimate> GetTestEstimate(std::span<const v1::Trial> repeats);

// Returns the mean, deviation and interval over the trials of `repeats` that have a test result. `repeats`
// must not be empty.
v1::Repeats SummarizeRepeats(std::span<const v1::Trial> repeats);

}  // namespace discern
