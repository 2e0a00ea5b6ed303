#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace discern {

struct Interval {
  double low;
  double high;
};

// The two-sided 95% Clopper-Pearson interval. With no trials, it is [0, 1].
Interval ComputeClopperPearsonInterval(uint64_t successes, uint64_t trials);

// Returns P(X >= successes) for X ~ Binomial(trials, baseline).
double ComputeBinomialPValue(uint64_t successes, uint64_t trials, double baseline);

// Returns twice the smaller tail probability of the binomial distribution, capped at 1. It is exact for a
// `baseline` of 0.5.
double ComputeTwoSidedPValue(uint64_t successes, uint64_t trials, double baseline);

// The running mean and variance of independent values (Welford's algorithm), with Student's t test and
// confidence interval.
class RunningStats {
 public:
  void Add(double value) {
    const double old_deviation = value - mean_;
    mean_ += old_deviation / static_cast<double>(++count_);
    squared_deviation_sum_ += old_deviation * (value - mean_);
  }

  uint64_t count() const { return count_; }
  // The mean, or 0 if there are no values.
  double value() const { return mean_; }
  // Returns the one-sided p-value for a positive mean, or 1 if count() < 2.
  double ComputePValueAboveZero() const;
  // The bounds of the two-sided 95% confidence interval of the mean. They are infinite if count() < 2.
  double ComputeLowerBound() const { return 2 * mean_ - ComputeUpperBound(); }
  double ComputeUpperBound() const;
  // Returns the sample standard deviation. Requires count() >= 2.
  double ComputeStandardDeviation() const;

 private:
  double ComputeStandardError() const;

  uint64_t count_ = 0;
  double mean_ = 0;
  double squared_deviation_sum_ = 0;
};

// Returns the Holm-Bonferroni adjusted p-values, in the order of `p_values`.
std::vector<double> ApplyHolmCorrection(std::span<const double> p_values);

// The ROC curve of a binary classifier's scores. If either class has no score, it is the diagonal.
class Roc {
 public:
  // v1::TestMetrics::roc has this many steps.
  static constexpr int kSteps = 50;
  // Returns the false-positive rate at `step` of v1::TestMetrics::roc. The steps are quadratic, and so finest
  // at the low rates where a distinguisher is used.
  static double GetFalsePositiveRate(int step) {
    return static_cast<double>(step * step) / (kSteps * kSteps);
  }

  Roc(std::vector<float> negatives, std::vector<float> positives);

  // Returns the AUC: the probability that a positive scores above a negative, with a tie counted as half.
  double ComputeArea() const;
  // Evaluates the curve at `false_positive_rate`, interpolating linearly across tied scores.
  double ComputeTruePositiveRate(double false_positive_rate) const;

 private:
  // Both are sorted in ascending order.
  std::vector<float> negatives_;
  std::vector<float> positives_;
};

}  // namespace discern
