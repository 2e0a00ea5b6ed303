#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace discern {

// Counts the errors of a predictor of words, for each bit and for entire words. A `bit_index` counts from the
// most significant of a word's `word_bits` bits.
class BitErrorCounts {
 public:
  explicit BitErrorCounts(int word_bits) : word_bits_(word_bits) {}

  // Adds the words `targets`. If `predictions` is empty, only word_count() and one_count() are updated.
  // `is_counted` has a 1 for each word to include and a 0 for each other, or is empty to include all.
  void Add(std::span<const uint64_t> targets, std::span<const uint64_t> predictions,
           std::span<const uint8_t> is_counted = {});

  int word_bits() const { return word_bits_; }
  uint64_t word_count() const { return word_count_; }
  // The number of targets that have a 1 at `bit_index`.
  uint64_t one_count(int bit_index) const { return one_counts_[64 - word_bits_ + bit_index]; }
  uint64_t correct_count(int bit_index) const {
    return word_count_ - error_counts_[64 - word_bits_ + bit_index];
  }
  uint64_t correct_bit_count() const { return word_count_ * word_bits_ - bit_error_count_; }
  uint64_t correct_word_count() const { return correct_word_count_; }
  // The fraction of all bits that were predicted correctly.
  double accuracy() const;
  // Returns the number of independent bits whose accuracy would have the same variance as accuracy(). It is
  // less than the number of bits if the errors within a word are positively correlated.
  double ComputeEffectiveBitCount() const;

 private:
  int word_bits_;
  uint64_t word_count_ = 0;
  uint64_t correct_word_count_ = 0;
  // The sums, over all words, of the number of wrong bits and of its square.
  uint64_t bit_error_count_ = 0;
  uint64_t squared_error_count_sum_ = 0;
  // For each bit of a 64-bit word, from the most significant.
  std::vector<uint64_t> one_counts_ = std::vector<uint64_t>(64);
  std::vector<uint64_t> error_counts_ = std::vector<uint64_t>(64);
};

}  // namespace discern
