// The p-values of one trial, before the correction for the other trials of its experiment.
#pragma once

#include <cstddef>

#include "discern/v1/result.pb.h"

namespace discern {

// The evidence for the two findings that a trial can make.
struct PValues {
  // Against the hypothesis that the network has no advantage on unseen samples.
  double distinguished = 1;
  // Against the hypothesis that nothing is gained from test samples that also occurred in training.
  double memorized = 1;
};

// PValues::memorized of a classifier or a regression, before any correction.
double ComputeMemorizedPValue(const v1::Result& result);

// Applies Bonferroni's correction for the sets of weights that validation chose from (v1::Overlap::rivals).
PValues CorrectForModelSelection(PValues p_values, const v1::Overlap& overlap);

// The default of Kind::compute_p_values.
PValues ComputeDefaultPValues(v1::Result& result, size_t trial_count);

// Whether a classical baseline has an advantage at significance `alpha`, corrected for the two baselines.
bool DoesBaselineDistinguish(const v1::Baselines& baselines, double alpha);

}  // namespace discern
