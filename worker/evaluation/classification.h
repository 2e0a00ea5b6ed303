// The metrics of a binary classifier. A score is the log-odds of class 1, and a label is 0 or 1.
#pragma once

#include <cstdint>
#include <span>

#include "discern/v1/result.pb.h"

namespace discern {

// A network has collapsed if it predicts one class for at least this fraction of the samples.
inline constexpr double kCollapsedFraction = 0.98;

inline bool IsPredictedPositive(float score) { return score > 0; }

// Returns 0 if `denominator` is 0.
inline double ComputeRatio(uint64_t numerator, uint64_t denominator) {
  return denominator == 0 ? 0 : static_cast<double>(numerator) / static_cast<double>(denominator);
}

// Returns the accuracy with its confidence interval, and its one-sided p-value under the null hypothesis that
// each prediction is correct with probability `baseline`.
v1::Accuracy MeasureAccuracy(uint64_t correct_count, uint64_t total_count, double baseline = 0.5);

// Returns the accuracy of always predicting the majority class, or 0.5 if the imbalance between the classes
// is not significant at `alpha`.
double ComputeMajorityBaseline(uint64_t positive_count, uint64_t total_count, double alpha);

// `scores` must be finite. The p-value assumes that the labels are independent and uniform.
v1::TestMetrics MeasureClassifier(std::span<const float> scores, std::span<const uint8_t> labels);

}  // namespace discern
