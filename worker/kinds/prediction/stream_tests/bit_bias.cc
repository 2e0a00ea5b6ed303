#include <algorithm>
#include <cmath>

#include "common/kinds/prediction/summary.h"
#include "worker/evaluation/classification.h"
#include "worker/kinds/prediction/bit_error_counts.h"
#include "worker/kinds/prediction/stream_tests/stream_test.h"
#include "worker/kinds/prediction/stream_tests/word_reader.h"

namespace discern {

FieldCounts CountBitValues(const SymbolStream& stream, const WordView& view,
                           std::span<const IndexRange> segments) {
  FieldCounts counts(view, 1);
  WordReader reader(stream, view, segments);
  const uint64_t batch_count = BatchedHistogram::ChooseBatchCount(reader.word_count(), 2);
  for (uint64_t batch = 0; batch < batch_count; ++batch) {
    BitErrorCounts bit_counts(view.bits());
    reader.ReadWords(reader.GetBatchSize(batch, batch_count),
                     [&](std::span<const uint64_t> words) { bit_counts.Add(words, {}); });
    std::vector<uint32_t> lane_counts;
    for (int bit = view.bits() - 1; bit >= 0; --bit) {
      lane_counts.push_back(bit_counts.word_count() - bit_counts.one_count(bit));
      lane_counts.push_back(bit_counts.one_count(bit));
    }
    counts.AddBatch(lane_counts);
  }
  return counts;
}

v1::PredictionFindings::Bias FindBias(const StreamTestInput& input) {
  v1::PredictionFindings::Bias bias;
  bias.set_p_value(HUGE_VAL);
  for (const FieldCounts::Field& field : input.bit_counts.fields()) {
    const BatchedHistogram& histogram = field.histogram;
    const double expected = input.views.back().GetFieldProbability(field.shift, 1, 1);
    const double one_frequency = ComputeRatio(histogram.counts()[1], histogram.total());
    const double p_value = histogram.GetPValue(histogram.counts()[1], expected) * field.comparison_count;
    // P-values that underflow are equal. A later field then replaces the result only if its bias is 1.5 times
    // as large.
    if (p_value > bias.p_value() ||
        (p_value == bias.p_value() &&
         std::abs(one_frequency - expected) < 1.5 * std::abs(bias.ones() - bias.expected())))
      continue;
    bias.set_bit(field.shift);
    bias.set_word_bits(field.word_bits);
    bias.set_ones(one_frequency);
    bias.set_expected(expected);
    bias.set_words(histogram.total());
    bias.set_p_value(p_value);
  }
  bias.set_p_value(std::min(1.0, bias.p_value()));
  return bias;
}

std::optional<StreamTestOutcome> TestBitBias(const StreamTestInput& input) {
  const v1::PredictionFindings::Bias bias = FindBias(input);
  return StreamTestOutcome{bias.p_value(), DescribeBias(bias)};
}

}  // namespace discern
