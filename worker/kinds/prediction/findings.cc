#include "worker/kinds/prediction/findings.h"

#include <algorithm>
#include <cmath>

#include "common/kinds/prediction/summary.h"
#include "common/stats/inference.h"
#include "worker/evaluation/classification.h"
#include "worker/kinds/prediction/stream_tests/battery.h"

namespace discern {
namespace {

// Returns whether the mean accuracy over all bits gets a significance test, in addition to that of each bit.
// It requires the bits of a uniform word to be independent, which is false if some of its values cannot
// occur.
bool CanTestMeanAccuracy(const WordView& view) { return view.bits() > 1 && view.has_full_range(); }

struct PredictorAccuracy {
  // From the most significant bit. Each p-value has Bonferroni's correction for the number of bits.
  std::vector<v1::PredictionFindings::Bit> bits;
  // The mean over all bits. Its p-value combines the test of the mean with those of `bits`.
  v1::Accuracy mean;
  // The mean over all bits of the accuracy of the best constant prediction.
  double baseline = 0;
};

// Compares each bit with a constant prediction. That baseline uses the bit's observed frequency if it is
// biased at significance `alpha`, so that bias alone does not count as predictability.
PredictorAccuracy MeasurePredictorAccuracy(const WordView& view, const BitErrorCounts& counts, double alpha) {
  PredictorAccuracy accuracy;
  const uint64_t word_count = counts.word_count();
  const int word_bits = counts.word_bits();

  double p_value = 1;
  for (int bit = 0; bit < word_bits; ++bit) {
    const double expected = view.GetOneProbability(bit);
    const bool is_biased = ComputeTwoSidedPValue(counts.one_count(bit), word_count, expected) < alpha;
    const double one_frequency = is_biased ? ComputeRatio(counts.one_count(bit), word_count) : expected;
    v1::PredictionFindings::Bit& bit_result = accuracy.bits.emplace_back();
    bit_result.set_bit(word_bits - 1 - bit);
    bit_result.set_baseline(std::max({one_frequency, 1 - one_frequency, expected, 1 - expected}));
    v1::Accuracy& score = *bit_result.mutable_score() =
        MeasureAccuracy(counts.correct_count(bit), word_count, bit_result.baseline());
    score.set_p_value(std::min(1.0, score.p_value() * word_bits));
    p_value = std::min(p_value, score.p_value());

    accuracy.baseline += bit_result.baseline() / word_bits;
  }
  const double effective_bit_count = counts.ComputeEffectiveBitCount();
  accuracy.mean = MeasureAccuracy(std::llround(effective_bit_count * counts.accuracy()),
                                  std::llround(effective_bit_count), accuracy.baseline);
  accuracy.mean.set_accuracy(counts.accuracy());
  if (CanTestMeanAccuracy(view)) {
    // Rounding the effective counts must not give less than the exact p-value for independent bits.
    const double exact_p_value =
        ComputeBinomialPValue(counts.correct_bit_count(), word_count * word_bits, accuracy.baseline);
    // The factor of 2 is Bonferroni's correction for testing both the single bits and their mean.
    p_value = std::min(1.0, 2 * std::min(p_value, std::max(exact_p_value, accuracy.mean.p_value())));
  }
  accuracy.mean.set_p_value(p_value);
  return accuracy;
}

// Returns the minimum number of words on which a perfect predictor is significant at `level`.
uint64_t ComputeRequiredTestWords(const WordView& view, double level) {
  double min_baseline = 1;
  for (int bit = 0; bit < view.bits(); ++bit)
    min_baseline =
        std::min(min_baseline, std::max(view.GetOneProbability(bit), 1 - view.GetOneProbability(bit)));
  // With no errors, all bits together count as one bit of each word, and need no correction for the number of
  // bits.
  const double correction = CanTestMeanAccuracy(view) ? 2 : view.bits();
  return static_cast<uint64_t>(std::log(level / correction) / std::log(min_baseline)) + 1;
}

double ComputeBinaryEntropy(double probability) {
  if (probability <= 0 || probability >= 1) return 0;
  return -probability * std::log2(probability) - (1 - probability) * std::log2(1 - probability);
}

// Returns the size of the words when coded as the predictor's errors, relative to a uniform source's size.
// The errors are coded bit by bit or word by word, whichever is shorter; both are Fano's inequality.
// `estimate_accuracy` is called with the number of correct predictions and the chance accuracy on a uniform
// source.
//
// That bounds the Shannon entropy rate. -log2(accuracy) would bound no rate: half of all doubled 32-bit words
// can be predicted, and yet their entropy is 16 bits each.
template <class EstimateAccuracy>
double ComputeCodedSize(const WordView& view, const BitErrorCounts& counts,
                        const EstimateAccuracy& estimate_accuracy) {
  double bitwise_size = 0;
  for (int bit = 0; bit < counts.word_bits(); ++bit)
    bitwise_size += ComputeBinaryEntropy(estimate_accuracy(counts.correct_count(bit), 0.5));
  const double word_accuracy = estimate_accuracy(counts.correct_word_count(), 1 / view.value_count());
  const double wordwise_size =
      ComputeBinaryEntropy(word_accuracy) + (1 - word_accuracy) * std::log2(view.value_count() - 1);
  return std::min(1.0, std::min(bitwise_size, wordwise_size) / std::log2(view.value_count()));
}

// Sets `findings.min_entropy_bound`, and `findings.compression_ratio` if `findings.predicted_p_value` is
// significant.
void ReportCompression(const WordView& view, const BitErrorCounts& counts, double alpha,
                       v1::PredictionFindings& findings) {
  findings.set_min_entropy_bound(ComputeCodedSize(view, counts, [&](uint64_t correct_count, double chance) {
    // The lower end of a 95% interval exceeds the true accuracy 1 time in 40, so it is used only if the
    // accuracy is significant at `alpha`.
    if (ComputeBinomialPValue(correct_count, counts.word_count(), chance) * (counts.word_bits() + 1) >= alpha)
      return chance;
    return std::max(chance, ComputeClopperPearsonInterval(correct_count, counts.word_count()).low);
  }));
  if (findings.predicted_p_value() >= alpha * kWinnerAlphaFraction) return;
  findings.set_compression_ratio(
      ComputeCodedSize(view, counts, [&](uint64_t correct_count, double /*chance*/) {
        return ComputeRatio(correct_count, counts.word_count());
      }));
}

void ReportRepeatedRuns(const RepeatedRuns& repeats, uint64_t symbol_count,
                        v1::PredictionFindings& findings) {
  findings.set_repeat_length(repeats.longest.size());
  findings.set_repeat_distance(repeats.distance);
  findings.set_repeat_position(repeats.longest.begin);
  uint64_t repeated_count = 0;
  for (const IndexRange& copy : repeats.copies) repeated_count += copy.size();
  findings.set_repeated_fraction(ComputeRatio(repeated_count, symbol_count));
}

}  // namespace

void ReportFindings(const SymbolStream& stream, const PredictorTestCounts& test_counts,
                    const RepeatedRuns& repeats, double alpha, v1::Result& result) {
  const v1::Accuracy all = MeasurePredictorAccuracy(test_counts.view, test_counts.all, alpha).mean;
  v1::TestMetrics& test = *result.mutable_test();
  test.set_samples(test_counts.all.word_count());
  test.set_accuracy(all.accuracy());
  test.set_accuracy_low(all.accuracy_low());
  test.set_accuracy_high(all.accuracy_high());
  test.set_p_value(all.p_value());

  const PredictorAccuracy unseen = MeasurePredictorAccuracy(test_counts.view, test_counts.unseen, alpha);
  v1::PredictionFindings& findings = *result.mutable_prediction();
  findings.mutable_bits()->Assign(unseen.bits.begin(), unseen.bits.end());
  findings.set_word_accuracy(
      ComputeRatio(test_counts.unseen.correct_word_count(), test_counts.unseen.word_count()));
  findings.set_predicted_p_value(unseen.mean.p_value());
  if (const uint64_t required_count =
          ComputeRequiredTestWords(test_counts.view, alpha * kWinnerAlphaFraction);
      test_counts.all.word_count() < required_count)
    findings.set_required_test_samples(required_count);
  ReportCompression(test_counts.view, test_counts.unseen, alpha, findings);
  ReportRepeatedRuns(repeats, stream.count(), findings);
  const double stream_p_value = RunStreamTests(stream, repeats, alpha, 1 - kWinnerAlphaFraction, findings);

  v1::Overlap& overlap = *result.mutable_overlap();
  overlap.set_seen_fraction(ComputeRatio(test_counts.all.word_count() - test_counts.unseen.word_count(),
                                         test_counts.all.word_count()));
  overlap.set_unseen_samples(test_counts.unseen.word_count());
  overlap.set_unseen_accuracy(unseen.mean.accuracy());
  overlap.set_unseen_accuracy_low(unseen.mean.accuracy_low());
  overlap.set_unseen_accuracy_high(unseen.mean.accuracy_high());
  overlap.set_unseen_baseline(unseen.baseline);
  overlap.set_unseen_p_value(std::min(unseen.mean.p_value() / kWinnerAlphaFraction, stream_p_value));
  // A lookup table would be correct on every seen word, and on half of the bits of the others.
  overlap.set_lookup_accuracy(0.5 + overlap.seen_fraction() / 2);
  overlap.set_lookup_p_value(repeats.p_value);
}

}  // namespace discern
