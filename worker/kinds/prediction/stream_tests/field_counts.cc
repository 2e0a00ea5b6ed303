#include "worker/kinds/prediction/stream_tests/field_counts.h"

#include <algorithm>
#include <cmath>

#include "common/kinds/prediction/summary.h"
#include "common/stats/inference.h"

namespace discern {

uint64_t BatchedHistogram::ChooseBatchCount(uint64_t word_count, uint64_t value_count) {
  // Dependence is measured only within a batch, so batches are long. Each also costs `value_count`
  // operations, and with many values a few batches give enough degrees of freedom.
  const uint64_t min_count = value_count <= 16 ? 32 : 4;
  return std::min(word_count,
                  std::clamp<uint64_t>(word_count / std::max<uint64_t>(value_count, 16), min_count, 256));
}

void BatchedHistogram::AddBatch(std::span<const uint32_t> counts) {
  uint64_t batch_size = 0;
  double squares = 0;
  total_squares_ = 0;
  for (size_t value = 0; value < counts.size(); ++value) {
    batch_size += counts[value];
    squares += static_cast<double>(counts[value]) * counts[value];
    const auto total_count = static_cast<double>(counts_[value] += counts[value]);
    total_squares_ += total_count * total_count;
  }
  batch_squares_ += squares / static_cast<double>(batch_size);
  total_ += batch_size;
  ++batch_count_;
}

double BatchedHistogram::GetSumOfSquares() const {
  return total_ == 0 ? 0 : std::max(0.0, batch_squares_ - total_squares_ / static_cast<double>(total_));
}

double BatchedHistogram::GetDispersion() const {
  if (batch_count_ < 2) return 1;
  const double variance = 1 - total_squares_ / std::pow(static_cast<double>(total_), 2);
  return variance <= 0 ? 1 : GetSumOfSquares() / (static_cast<double>(batch_count_ - 1) * variance);
}

double BatchedHistogram::GetPValue(uint64_t count, double probability) const {
  const double exact = ComputeTwoSidedPValue(count, total_, probability);
  if (batch_count_ < 2) return exact;
  // The dispersion is an estimate. The square of Student's quantile exceeds z^2 by a factor of about
  // 1 + (z^2 + 1) / (2 x degrees of freedom), and a corrected test has z near 5.
  const auto degrees_of_freedom = static_cast<double>((batch_count_ - 1) * (counts_.size() - 1));
  const double inflation = GetDispersion() * (1 + 13 / degrees_of_freedom);
  if (inflation <= 1) return exact;
  const auto deflate = [&](uint64_t number) { return std::llround(static_cast<double>(number) / inflation); };
  return std::max(exact, ComputeTwoSidedPValue(deflate(count), deflate(total_), probability));
}

std::string FieldCounts::Field::DescribeWords() const {
  return FormatWordCount(histogram.total(), word_bits);
}

FieldCounts::FieldCounts(const WordView& view, int field_bits)
    : view_bits_(view.bits()), field_bits_(field_bits) {
  std::vector<int> word_sizes;
  // Pooling all lanes requires them to be independent and uniform, which those of a word with a range are
  // not.
  if (field_bits < view_bits_ && view_bits_ % field_bits == 0 && view.has_full_range())
    word_sizes.push_back(field_bits);
  for (int bits = 8; view.symbols_per_word() > 1 && bits < view_bits_; bits *= 2) {
    if (bits > field_bits) word_sizes.push_back(bits);
  }
  word_sizes.push_back(view_bits_);
  for (const int word_bits : word_sizes) {
    for (int lane = 0; lane < CountLanes(word_bits); ++lane) {
      fields_.push_back({word_bits, GetLaneShift(lane),
                         CountLanes(word_bits) * static_cast<int>(word_sizes.size()),
                         BatchedHistogram(size_t{1} << field_bits)});
    }
  }
}

void FieldCounts::AddBatch(std::span<const uint32_t> lane_counts) {
  std::vector<uint32_t> counts(size_t{1} << field_bits_);
  for (Field& field : fields_) {
    std::ranges::fill(counts, 0);
    for (int lane = CountLanes(field.shift); lane < lane_count(); lane += CountLanes(field.word_bits)) {
      for (size_t value = 0; value < counts.size(); ++value)
        counts[value] += lane_counts[lane * counts.size() + value];
    }
    field.histogram.AddBatch(counts);
  }
}

}  // namespace discern
