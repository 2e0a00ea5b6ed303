#include "worker/kinds/prediction/bit_error_counts.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "worker/evaluation/classification.h"
#include "worker/evaluation/flips.h"

namespace discern {

void BitErrorCounts::Add(std::span<const uint64_t> targets, std::span<const uint64_t> predictions,
                         std::span<const uint8_t> is_counted) {
  std::array<uint32_t, 64> one_counts = {};
  std::array<uint32_t, 64> error_counts = {};
  const WordBatch zeros = {};
  WordBatch target_batch = {};
  WordBatch prediction_batch = {};
  WordBatch is_lane_counted;
  for (size_t offset = 0; offset < targets.size(); offset += kLanes) {
    const size_t lane_count = std::min<size_t>(kLanes, targets.size() - offset);
    std::copy_n(&targets[offset], lane_count, target_batch.begin());
    for (size_t lane = 0; lane < kLanes; ++lane) is_lane_counted[lane] = lane < lane_count ? 1 : 0;
    if (!is_counted.empty()) std::copy_n(&is_counted[offset], lane_count, is_lane_counted.begin());
    for (const uint64_t flag : is_lane_counted) word_count_ += flag;
    CountFlips({&target_batch, 1}, {&zeros, 1}, is_lane_counted, 64, one_counts);
    if (predictions.empty()) continue;
    std::copy_n(&predictions[offset], lane_count, prediction_batch.begin());
    CountFlips({&target_batch, 1}, {&prediction_batch, 1}, is_lane_counted, 64, error_counts);
    for (size_t lane = 0; lane < lane_count; ++lane) {
      const uint64_t error_count =
          std::popcount(target_batch[lane] ^ prediction_batch[lane]) * is_lane_counted[lane];
      correct_word_count_ += error_count == 0 ? is_lane_counted[lane] : 0;
      bit_error_count_ += error_count;
      squared_error_count_sum_ += error_count * error_count;
    }
  }
  std::ranges::transform(one_counts_, one_counts, one_counts_.begin(), std::plus());
  std::ranges::transform(error_counts_, error_counts, error_counts_.begin(), std::plus());
}

double BitErrorCounts::accuracy() const {
  return ComputeRatio(correct_bit_count(), word_count_ * word_bits_);
}

double BitErrorCounts::ComputeEffectiveBitCount() const {
  // The mean and variance of the number of wrong bits in a word, and its variance if the bits were
  // independent.
  const double mean = ComputeRatio(bit_error_count_, word_count_);
  const double variance = ComputeRatio(squared_error_count_sum_, word_count_) - mean * mean;
  const double binomial_variance = mean * (1 - mean / word_bits_);
  // Without any variation there is no evidence that a word's bits are independent, so a word counts as one
  // bit.
  return static_cast<double>(word_count_) *
         (binomial_variance == 0 ? 1
                                 : word_bits_ * binomial_variance / std::max(variance, binomial_variance));
}

}  // namespace discern
