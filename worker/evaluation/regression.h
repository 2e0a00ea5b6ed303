// The metrics of a regression, whose inputs, targets and predictions are from 0 to 1.
#pragma once

#include <span>

#include "discern/v1/result.pb.h"
#include "worker/evaluation/overlap.h"

namespace discern {

// The test points of a regression. The three spans have the same size.
struct RegressionPoints {
  std::span<const double> inputs;
  std::span<const double> targets;
  std::span<const float> predictions;
};

// Sets `result.test`, `result.overlap` and `result.fit`, except `fit.cycle`. The constant and
// nearest-neighbour baselines are fitted to `training_sequence`, in which the target of each value is the
// next value.
void MeasureFit(const RegressionPoints& test, std::span<const double> training_sequence,
                const OverlapAnalysis& analysis, v1::Result& result);

}  // namespace discern
