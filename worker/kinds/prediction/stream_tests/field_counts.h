// Counts of the values of bit fields, kept in a form that shows whether the words are independent.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "worker/kinds/prediction/word_view.h"

namespace discern {

// A histogram over consecutive batches of words. Dependent words, such as doubled ones, make the counts vary
// more than a binomial's do. The variance between batches measures that, and a real bias does not add to it.
class BatchedHistogram {
 public:
  explicit BatchedHistogram(size_t value_count) : counts_(value_count) {}

  // Returns the number of batches for `word_count` words, which is 0 only if there are no words.
  static uint64_t ChooseBatchCount(uint64_t word_count, uint64_t value_count);

  // `counts` has one entry for each value, and a positive sum.
  void AddBatch(std::span<const uint32_t> counts);

  std::span<const uint64_t> counts() const { return counts_; }
  uint64_t total() const { return total_; }
  uint64_t batch_count() const { return batch_count_; }

  // Returns the sum over batches and values of: batch size x (frequency in the batch - overall frequency)^2.
  double GetSumOfSquares() const;
  // Returns the variance between batches, relative to that of independent words.
  double GetDispersion() const;
  // Returns the two-sided binomial p-value of a value's `count`, with the sample size divided by the
  // dispersion. It is never below the exact p-value for independent words.
  double GetPValue(uint64_t count, double probability) const;

 private:
  std::vector<uint64_t> counts_;
  uint64_t total_ = 0;
  uint64_t batch_count_ = 0;
  // The sum over batches and values of count^2 / batch size.
  double batch_squares_ = 0;
  // The sum over values of count^2.
  double total_squares_ = 0;
};

// The histograms of the fields of `field_bits` bits in a view's words, and in the narrower words that they
// may consist of. A lane is a field's position in the view's own words.
class FieldCounts {
 public:
  struct Field {
    // Returns "1,000 32-bit words", "1,000 bytes" or "1,000 bits".
    std::string DescribeWords() const;

    int word_bits;
    // The index of the field's lowest bit in a little-endian word.
    int shift;
    // Bonferroni's factor. Each word size gets an equal part of the level, divided equally among its fields.
    int comparison_count;
    BatchedHistogram histogram;
  };

  // `view` must be little-endian if it joins symbols.
  FieldCounts(const WordView& view, int field_bits);

  int lane_count() const { return CountLanes(view_bits_); }
  // The top lane overlaps the one below it if `field_bits` does not divide the word.
  int GetLaneShift(int lane) const { return std::min(lane * field_bits_, view_bits_ - field_bits_); }

  // The count of `value` in `lane` is lane_counts[lane << field_bits | value].
  void AddBatch(std::span<const uint32_t> lane_counts);

  // Narrower words come first.
  std::span<const Field> fields() const { return fields_; }

 private:
  int CountLanes(int word_bits) const { return (word_bits + field_bits_ - 1) / field_bits_; }

  int view_bits_;
  int field_bits_;
  std::vector<Field> fields_;
};

}  // namespace discern
