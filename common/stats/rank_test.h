#pragma once

#include <cstdint>
#include <span>

namespace discern {

// The one-sided p-value of the Wilcoxon-Mann-Whitney test that class 1 has the higher scores. The null
// distribution is that of permuting `labels`, so it holds for any class counts and any ties. `scores` must be
// finite. It is 1 if a class is missing or all scores are equal.
//
// The distribution is computed exactly if the smaller class is expected to have at most 128 samples outside
// the largest group of tied scores, and by a saddlepoint approximation otherwise. In a large test, adjacent
// ranks are first merged into bins, without regard to the labels.
double ComputeRankSumPValue(std::span<const float> scores, std::span<const uint8_t> labels);

// The natural logarithm of the binomial coefficient. `chosen` must not exceed `total`.
double ComputeLogBinomial(uint64_t total, uint64_t chosen);

}  // namespace discern
