// The statistics of a labelled set. Its classes may have any proportions, so its p-values come from a rank
// test, which is conditional on the class counts.
#pragma once

#include <span>

#include "discern/v1/result.pb.h"
#include "worker/evaluation/row_overlap.h"

namespace discern {

// Returns the area under the ROC curve, in which a tie counts as half. Returns 0.5 if a class is missing.
double ComputeRocAuc(std::span<const float> scores, std::span<const uint8_t> labels);

// Sets `result.test` and `result.overlap`. The three spans have an element for each test row. A network whose
// scores rank the classes at significance `alpha` is not collapsed.
void MeasureLabelledSet(std::span<const float> scores, std::span<const uint8_t> labels,
                        std::span<const RowMatch> matches, double alpha, v1::Result& result);

}  // namespace discern
