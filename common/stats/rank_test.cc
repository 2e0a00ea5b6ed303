#include "common/stats/rank_test.h"

#include <algorithm>
#include <boost/math/tools/toms748_solve.hpp>
#include <cmath>
#include <numbers>
#include <vector>

#include "hwy/contrib/sort/vqsort.h"

namespace discern {
namespace {

// Above this many minority samples outside the largest tie, the saddlepoint's relative error is about 1%.
constexpr double kMaxExactSamples = 128;
// Rank bins times minority samples. The exact computation takes time in proportion to its square. It leaves
// at least 32 bins, which keep 99.9% of the test's efficiency.
constexpr double kMaxExactSum = 4096;
constexpr double kSaddlepointBins = 1024;

// The samples that have the same rank.
struct RankGroup {
  uint64_t rank;
  uint64_t size;
  uint64_t minority_count;
};

struct RankedSamples {
  // In ascending order of rank.
  std::vector<RankGroup> groups;
  uint64_t size = 0;
  uint64_t minority_count = 0;

  uint64_t SumMinorityRanks() const {
    uint64_t sum = 0;
    for (const RankGroup& group : groups) sum += group.rank * group.minority_count;
    return sum;
  }

  const RankGroup& FindLargestGroup() const {
    return *std::ranges::max_element(groups, {}, &RankGroup::size);
  }
};

// A group's rank is twice its zero-based midrank. If class 0 is the minority, the order is reversed, so that
// the alternative hypothesis is always a high minority rank sum.
RankedSamples RankSamples(std::span<const float> scores, std::span<const uint8_t> labels) {
  const bool is_one_minority = 2 * std::ranges::count(labels, 1) <= std::ssize(labels);
  std::vector<float> all_scores;
  std::vector<float> minority;
  all_scores.reserve(scores.size());
  for (size_t i = 0; i < scores.size(); ++i) {
    all_scores.push_back(is_one_minority ? scores[i] : -scores[i]);
    if ((labels[i] == 1) == is_one_minority) minority.push_back(all_scores.back());
  }
  hwy::VQSort(all_scores.data(), all_scores.size(), hwy::SortAscending());
  hwy::VQSort(minority.data(), minority.size(), hwy::SortAscending());

  RankedSamples ranked = {.groups = {}, .size = all_scores.size(), .minority_count = minority.size()};
  for (size_t begin = 0, end = 0, minority_end = 0; begin < all_scores.size(); begin = end) {
    const size_t minority_begin = minority_end;
    while (end < all_scores.size() && all_scores[end] == all_scores[begin]) ++end;
    while (minority_end < minority.size() && minority[minority_end] == all_scores[begin]) ++minority_end;
    ranked.groups.push_back({begin + end - 1, end - begin, minority_end - minority_begin});
  }
  return ranked;
}

// Divides the ranks so that they are below `bin_count`, and merges the groups that then have equal ranks.
void MergeRanks(double bin_count, RankedSamples& ranked) {
  const auto divisor = static_cast<uint64_t>(std::ceil(2 * static_cast<double>(ranked.size) / bin_count));
  std::vector<RankGroup> bins;
  for (const RankGroup& group : ranked.groups) {
    if (bins.empty() || bins.back().rank != group.rank / divisor)
      bins.push_back({group.rank / divisor, 0, 0});
    bins.back().size += group.size;
    bins.back().minority_count += group.minority_count;
  }
  ranked.groups = std::move(bins);
}

// The joint null distribution of the minority's count and rank sum within the groups added so far.
class RankSumDistribution {
 public:
  // Transitions with a probability below `cutoff` are dropped.
  RankSumDistribution(const RankedSamples& ranked, double cutoff)
      : minority_count_(ranked.minority_count), remaining_size_(ranked.size), cutoff_(cutoff) {}

  void AddGroup(const RankGroup& group) {
    // In descending order, so that each row is read before a lower one adds to it.
    for (size_t count = std::min<uint64_t>(rows_.size(), minority_count_); count-- > 0;) {
      if (rows_[count].probability > 0) DistributeRow(count, group);
    }
    remaining_size_ -= group.size;
  }

  // The probability of a rank sum of at least `observed_sum`, if all remaining samples have `last_rank`.
  double ComputeTail(uint64_t observed_sum, uint64_t last_rank) const {
    double tail = 0;
    for (size_t count = 0; count < rows_.size(); ++count) {
      const std::vector<double>& by_sum = rows_[count].by_sum;
      const uint64_t remaining_sum = (minority_count_ - count) * last_rank;
      for (size_t sum = observed_sum - std::min(observed_sum, remaining_sum); sum < by_sum.size(); ++sum)
        tail += by_sum[sum];
    }
    return tail;
  }

  // An upper bound on the total probability of the dropped transitions.
  double dropped_probability() const { return dropped_probability_; }

 private:
  struct Row {
    double probability = 0;
    std::vector<double> by_sum;
  };

  // The number of minority samples that fall in `group` is hypergeometric.
  void DistributeRow(size_t count, const RankGroup& group) {
    const uint64_t unplaced_count = minority_count_ - count;
    const uint64_t later_size = remaining_size_ - group.size;
    const uint64_t min_drawn = unplaced_count - std::min(unplaced_count, later_size);
    const uint64_t max_drawn = std::min(unplaced_count, group.size);
    double weight = std::exp(ComputeLogBinomial(group.size, min_drawn) +
                             ComputeLogBinomial(later_size, unplaced_count - min_drawn) -
                             ComputeLogBinomial(remaining_size_, unplaced_count));
    const double unchanged_weight = min_drawn == 0 ? weight : 0;
    for (uint64_t drawn = min_drawn; drawn <= max_drawn; ++drawn) {
      const double probability = weight * rows_[count].probability;
      const double ratio = static_cast<double>((group.size - drawn) * (unplaced_count - drawn)) /
                           static_cast<double>((drawn + 1) * (later_size + drawn + 1 - unplaced_count));
      if (drawn > 0 && probability >= cutoff_) {
        AddShiftedRow(count, drawn, drawn * group.rank, weight);
      } else if (drawn > 0 && ratio < 1) {
        // Past the mode, all later transitions are less likely still.
        dropped_probability_ += probability * static_cast<double>(max_drawn - drawn + 1);
        break;
      } else if (drawn > 0) {
        dropped_probability_ += probability;
      }
      weight *= ratio;
    }
    rows_[count].probability *= unchanged_weight;
    for (double& probability : rows_[count].by_sum) probability *= unchanged_weight;
  }

  void AddShiftedRow(size_t count, size_t added_count, size_t added_sum, double weight) {
    rows_.resize(std::max(rows_.size(), count + added_count + 1));
    const Row& source = rows_[count];
    Row& target = rows_[count + added_count];
    target.probability += weight * source.probability;
    target.by_sum.resize(std::max(target.by_sum.size(), added_sum + source.by_sum.size()));
    for (size_t sum = 0; sum < source.by_sum.size(); ++sum)
      target.by_sum[added_sum + sum] += weight * source.by_sum[sum];
  }

  const uint64_t minority_count_;
  uint64_t remaining_size_;
  const double cutoff_;
  double dropped_probability_ = 0;
  // Indexed by the minority count.
  std::vector<Row> rows_ = {{1, {1}}};
};

double ComputeExactTail(const RankedSamples& ranked) {
  // The largest group's minority count is determined by those of the other groups, so it is never added, and
  // its size does not affect the running time.
  const RankGroup& largest = ranked.FindLargestGroup();
  double p_value = 1;
  // The cutoff 1e-120 is below the smallest permitted alpha (1e-100). It is slower, so it is used only if
  // 1e-18 drops too much probability.
  for (const double cutoff : {1e-18, 1e-120}) {
    RankSumDistribution distribution(ranked, cutoff);
    for (const RankGroup& group : ranked.groups) {
      if (&group != &largest) distribution.AddGroup(group);
    }
    p_value = distribution.ComputeTail(ranked.SumMinorityRanks(), largest.rank) +
              distribution.dropped_probability();
    if (distribution.dropped_probability() < 1e-6 * p_value) break;
  }
  return p_value;
}

// Cumulants of the minority's count and rank sum, if each sample is in the minority independently, with the
// log-odds `intercept + slope * rank`.
struct TiltedMoments {
  TiltedMoments(const RankedSamples& ranked, double intercept, double slope) {
    double mean_rank = 0;
    for (const RankGroup& group : ranked.groups) {
      const auto size = static_cast<double>(group.size);
      const auto rank = static_cast<double>(group.rank);
      const double log_odds = intercept + slope * rank;
      const double odds = std::exp(-std::abs(log_odds));
      const double expected_count = size * (log_odds > 0 ? 1 : odds) / (1 + odds);
      log_partition += size * (std::max(log_odds, 0.0) + std::log1p(odds));
      count += expected_count;
      sum += expected_count * rank;
      // Welford's weighted update, since the textbook formula cancels in the far tail.
      const double weight = size * odds / ((1 + odds) * (1 + odds));
      if (weight == 0) continue;
      count_variance += weight;
      const double deviation = rank - mean_rank;
      mean_rank += deviation * (weight / count_variance);
      conditional_variance += weight * deviation * (rank - mean_rank);
    }
  }

  double log_partition = 0;
  double count = 0;
  double sum = 0;
  double count_variance = 0;
  // The variance of the rank sum, conditional on the count.
  double conditional_variance = 0;
};

double ComputeNormalTail(double z) { return std::erfc(z / std::numbers::sqrt2) / 2; }

// Skovgaard's double saddlepoint approximation (Journal of Applied Probability 24, 1987), with its second
// continuity correction. The largest gap between ranks stands for the lattice's span, which errs upward.
double ApproximateTail(const RankedSamples& ranked) {
  double span = 0;
  for (size_t i = 1; i < ranked.groups.size(); ++i)
    span = std::max(span, static_cast<double>(ranked.groups[i].rank - ranked.groups[i - 1].rank));
  const double sum = static_cast<double>(ranked.SumMinorityRanks()) - span / 2;
  const auto count = static_cast<double>(ranked.minority_count);
  const double null_intercept = std::log(count / static_cast<double>(ranked.size - ranked.minority_count));
  const TiltedMoments null(ranked, null_intercept, 0);
  // The saddlepoint formula is singular at the mean. There the p-value is above the largest alpha.
  const double z = (sum - null.sum) / std::sqrt(null.conditional_variance);
  if (z < 0.25) return ComputeNormalTail(z);

  const boost::math::tools::eps_tolerance<double> tolerance(44);
  const auto solve_intercept = [&](double slope) {
    std::uintmax_t max_iterations = 200;
    return boost::math::tools::toms748_solve(
               [&](double intercept) { return TiltedMoments(ranked, intercept, slope).count - count; },
               null_intercept - slope * kSaddlepointBins - 1, null_intercept + 1, tolerance, max_iterations)
        .first;
  };
  std::uintmax_t max_iterations = 200;
  const double slope =
      boost::math::tools::bracket_and_solve_root(
          [&](double tilt) { return TiltedMoments(ranked, solve_intercept(tilt), tilt).sum - sum; },
          z / std::sqrt(null.conditional_variance), 2.0, /*rising=*/true, tolerance, max_iterations)
          .first;
  const double intercept = solve_intercept(slope);
  const TiltedMoments tilted(ranked, intercept, slope);
  const double w = std::sqrt(
      2 * (slope * sum + (intercept - null_intercept) * count - tilted.log_partition + null.log_partition));
  const double u = 2 * std::sinh(slope * span / 2) / span *
                   std::sqrt(tilted.conditional_variance * tilted.count_variance / null.count_variance);
  const double density = std::exp(-w * w / 2) / std::sqrt(2 * std::numbers::pi);
  return ComputeNormalTail(w) + density * (1 / u - 1 / w);
}

}  // namespace

double ComputeRankSumPValue(std::span<const float> scores, std::span<const uint8_t> labels) {
  RankedSamples ranked = RankSamples(scores, labels);
  if (ranked.minority_count == 0 || ranked.groups.size() < 2) return 1;
  const double untied_count = static_cast<double>(ranked.minority_count) *
                              static_cast<double>(ranked.size - ranked.FindLargestGroup().size) /
                              static_cast<double>(ranked.size);
  const bool is_exact = untied_count <= kMaxExactSamples;
  MergeRanks(is_exact ? kMaxExactSum / std::max(untied_count, 1.0) : kSaddlepointBins, ranked);
  return std::clamp(is_exact ? ComputeExactTail(ranked) : ApproximateTail(ranked), 0.0, 1.0);
}

double ComputeLogBinomial(uint64_t total, uint64_t chosen) {
  const auto log_factorial = [](uint64_t n) { return std::lgamma(static_cast<double>(n + 1)); };
  return log_factorial(total) - log_factorial(chosen) - log_factorial(total - chosen);
}

}  // namespace discern
