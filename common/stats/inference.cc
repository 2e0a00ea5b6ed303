#include "common/stats/inference.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/beta.hpp>
#include <numeric>

#include "hwy/contrib/sort/vqsort.h"

namespace discern {

Interval ComputeClopperPearsonInterval(uint64_t successes, uint64_t trials) {
  const auto success_count = static_cast<double>(successes);
  const auto failure_count = static_cast<double>(trials - successes);
  return {success_count == 0 ? 0 : boost::math::ibeta_inv(success_count, failure_count + 1, 0.025),
          failure_count == 0 ? 1 : boost::math::ibeta_inv(success_count + 1, failure_count, 0.975)};
}

double ComputeBinomialPValue(uint64_t successes, uint64_t trials, double baseline) {
  if (successes == 0 || baseline >= 1) return 1;
  return boost::math::ibeta(static_cast<double>(successes), static_cast<double>(trials - successes + 1),
                            baseline);
}

double ComputeTwoSidedPValue(uint64_t successes, uint64_t trials, double baseline) {
  return std::min(1.0, 2 * std::min(ComputeBinomialPValue(successes, trials, baseline),
                                    ComputeBinomialPValue(trials - successes, trials, 1 - baseline)));
}

double RunningStats::ComputeStandardDeviation() const {
  return std::sqrt(squared_deviation_sum_ / static_cast<double>(count_ - 1));
}

double RunningStats::ComputeStandardError() const {
  return ComputeStandardDeviation() / std::sqrt(static_cast<double>(count_));
}

double RunningStats::ComputePValueAboveZero() const {
  if (count_ < 2) return 1;
  if (ComputeStandardError() == 0) return mean_ > 0 ? 0 : 1;
  return cdf(boost::math::students_t(static_cast<double>(count_ - 1)), -mean_ / ComputeStandardError());
}

double RunningStats::ComputeUpperBound() const {
  if (count_ < 2) return INFINITY;
  return mean_ +
         quantile(boost::math::students_t(static_cast<double>(count_ - 1)), 0.975) * ComputeStandardError();
}

std::vector<double> ApplyHolmCorrection(std::span<const double> p_values) {
  std::vector<size_t> order(p_values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return p_values[i]; });
  std::vector<double> adjusted(p_values.size());
  double running_max = 0;
  for (size_t rank = 0; rank < order.size(); ++rank) {
    running_max = std::max(running_max, static_cast<double>(order.size() - rank) * p_values[order[rank]]);
    adjusted[order[rank]] = std::min(running_max, 1.0);
  }
  return adjusted;
}

Roc::Roc(std::vector<float> negatives, std::vector<float> positives)
    : negatives_(std::move(negatives)), positives_(std::move(positives)) {
  hwy::VQSort(negatives_.data(), negatives_.size(), hwy::SortAscending());
  hwy::VQSort(positives_.data(), positives_.size(), hwy::SortAscending());
}

double Roc::ComputeArea() const {
  if (negatives_.empty() || positives_.empty()) return 0.5;
  size_t lower_count = 0;
  size_t lower_or_equal_count = 0;
  uint64_t half_wins = 0;
  for (const float score : positives_) {
    while (lower_count < negatives_.size() && negatives_[lower_count] < score) ++lower_count;
    while (lower_or_equal_count < negatives_.size() && negatives_[lower_or_equal_count] <= score)
      ++lower_or_equal_count;
    half_wins += lower_count + lower_or_equal_count;
  }
  return static_cast<double>(half_wins) / static_cast<double>(2 * negatives_.size() * positives_.size());
}

double Roc::ComputeTruePositiveRate(double false_positive_rate) const {
  if (false_positive_rate == 1 || negatives_.empty() || positives_.empty()) return false_positive_rate;
  const double allowed_false_positives = false_positive_rate * static_cast<double>(negatives_.size());
  const float threshold = negatives_.rbegin()[static_cast<ptrdiff_t>(allowed_false_positives)];
  const auto count_above_and_equal = [threshold](const std::vector<float>& scores) {
    const auto equal = std::ranges::equal_range(scores, threshold);
    return std::pair<double, double>(scores.end() - equal.end(), equal.size());
  };
  const auto [negatives_above, negatives_equal] = count_above_and_equal(negatives_);
  const auto [positives_above, positives_equal] = count_above_and_equal(positives_);
  return (positives_above + positives_equal * (allowed_false_positives - negatives_above) / negatives_equal) /
         static_cast<double>(positives_.size());
}

}  // namespace discern
