#include "worker/evaluation/classification.h"

#include <array>
#include <cmath>

#include "common/stats/inference.h"

namespace discern {

v1::Accuracy MeasureAccuracy(uint64_t correct_count, uint64_t total_count, double baseline) {
  v1::Accuracy accuracy;
  accuracy.set_accuracy(ComputeRatio(correct_count, total_count));
  const Interval interval = ComputeClopperPearsonInterval(correct_count, total_count);
  accuracy.set_accuracy_low(interval.low);
  accuracy.set_accuracy_high(interval.high);
  accuracy.set_p_value(ComputeBinomialPValue(correct_count, total_count, baseline));
  return accuracy;
}

double ComputeMajorityBaseline(uint64_t positive_count, uint64_t total_count, double alpha) {
  const uint64_t majority_count = std::max(positive_count, total_count - positive_count);
  return ComputeBinomialPValue(majority_count, total_count, 0.5) < alpha
             ? ComputeRatio(majority_count, total_count)
             : 0.5;
}

v1::TestMetrics MeasureClassifier(std::span<const float> scores, std::span<const uint8_t> labels) {
  std::array<std::vector<float>, 2> scores_by_label;
  std::array<uint64_t, 2> predicted_positives_by_label = {};
  uint64_t tie_count = 0;
  double squared_error_sum = 0;
  for (size_t i = 0; i < scores.size(); ++i) {
    scores_by_label[labels[i]].push_back(scores[i]);
    predicted_positives_by_label[labels[i]] += IsPredictedPositive(scores[i]) ? 1 : 0;
    tie_count += scores[i] == 0 ? 1 : 0;
    const double error = 1.0 / (1.0 + std::exp(-scores[i])) - labels[i];
    squared_error_sum += error * error;
  }
  const uint64_t total_count = scores.size();
  const uint64_t negative_count = scores_by_label[0].size();
  const uint64_t positive_count = scores_by_label[1].size();
  const auto [false_positives, true_positives] = predicted_positives_by_label;
  const uint64_t correct_count = true_positives + negative_count - false_positives;
  const uint64_t predicted_positives = true_positives + false_positives;

  v1::TestMetrics test;
  test.set_samples(total_count);
  const v1::Accuracy accuracy = MeasureAccuracy(correct_count, total_count);
  test.set_accuracy(accuracy.accuracy());
  test.set_accuracy_low(accuracy.accuracy_low());
  test.set_accuracy_high(accuracy.accuracy_high());
  test.set_p_value(accuracy.p_value());
  test.set_tpr(ComputeRatio(true_positives, positive_count));
  test.set_tnr(ComputeRatio(negative_count - false_positives, negative_count));
  test.set_fpr(ComputeRatio(false_positives, negative_count));
  test.set_fnr(ComputeRatio(positive_count - true_positives, positive_count));
  test.set_precision(ComputeRatio(true_positives, predicted_positives));
  test.set_f1(ComputeRatio(2 * true_positives, predicted_positives + positive_count));
  const Roc roc(std::move(scores_by_label[0]), std::move(scores_by_label[1]));
  test.set_roc_auc(roc.ComputeArea());
  for (int step = 0; step <= Roc::kSteps; ++step)
    test.add_roc(static_cast<float>(roc.ComputeTruePositiveRate(Roc::GetFalsePositiveRate(step))));
  test.set_mse(squared_error_sum / static_cast<double>(total_count));
  test.set_tie_rate(ComputeRatio(tie_count, total_count));
  test.set_collapsed(ComputeRatio(std::max(predicted_positives, total_count - predicted_positives),
                                  total_count) >= kCollapsedFraction);
  return test;
}

}  // namespace discern
