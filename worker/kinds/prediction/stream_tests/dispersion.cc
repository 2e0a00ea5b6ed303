// Tests the variance of bit frequencies between batches, which the bias tests correct for and so cannot
// detect.
//
// By Hoeffding's lemma, a batch's Z = (ones - expected) / sqrt(size / 4) is sub-Gaussian with variance 1. So
// the sum of Z^2 over k batches has at most the moment generating function of chi-square, and Chernoff's
// bound P(sum >= k x) <= exp(-k (x - 1 - ln x) / 2) holds at every batch size. Centring on the overall
// frequency only reduces the sum.

#include <cmath>

#include "absl/strings/str_format.h"
#include "worker/kinds/prediction/stream_tests/stream_test.h"

namespace discern {

std::optional<StreamTestOutcome> TestDispersion(const StreamTestInput& input) {
  const uint64_t batch_count = input.bit_counts.fields().front().histogram.batch_count();
  if (batch_count < 2) return std::nullopt;
  const auto compute_log_p_value = [&](const FieldCounts::Field& field) {
    const auto batches = static_cast<double>(batch_count);
    // The sum of squares covers both values of the bit, so it is half of the sum of Z^2.
    const double ratio = std::max(1.0, 2 * field.histogram.GetSumOfSquares() / batches);
    return std::log(field.comparison_count) - batches * (ratio - 1 - std::log(ratio)) / 2;
  };
  const FieldCounts::Field& field =
      *std::ranges::min_element(input.bit_counts.fields(), {}, compute_log_p_value);
  return StreamTestOutcome{
      std::exp(compute_log_p_value(field)),
      absl::StrFormat(
          "the count of ones%s has %.2f times the variance of independent bits, over %d parts of the stream",
          field.word_bits == 1 ? ""
                               : absl::StrFormat(" in bit %d of %d-bit words", field.shift, field.word_bits),
          field.histogram.GetDispersion(), batch_count)};
}

}  // namespace discern
