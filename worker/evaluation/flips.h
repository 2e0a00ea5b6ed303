// Counts how often each bit differs between two blocks, and tests those counts for bias.
#pragma once

#include <cmath>
#include <span>

#include "common/ciphers/word_batch.h"

namespace discern {

// Adds to `flip_counts[i]` the number of lanes in which the blocks `first` and `second` differ at bit i,
// counted from the left. `is_counted` has a 1 for each lane to include and a 0 for each other.
void CountFlips(ConstWordBatchSpan first, ConstWordBatchSpan second, const WordBatch& is_counted,
                int word_bits, std::span<uint32_t> flip_counts);

// Returns the absolute z-score of `flip_count` flips in `sample_count` samples, for a flip probability of
// 1/2.
inline double ComputeBiasZScore(double flip_count, double sample_count) {
  return std::abs(2 * flip_count - sample_count) / std::sqrt(sample_count);
}

// An unbiased bit reaches this z-score with probability below 10^-6.
inline constexpr double kBiasZThreshold = 5;

}  // namespace discern
