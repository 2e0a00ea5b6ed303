#include "server/search/tpe.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "common/ciphers/random.h"
#include "common/stats/inference.h"

namespace discern {
namespace {

// The estimator is used once this many points have been observed, and kMinScoredPoints of them have a score.
constexpr size_t kInitialRandomPoints = 10;
constexpr size_t kMinScoredPoints = 3;
// Each suggestion is the best of this many samples of the good points' density.
constexpr int kCandidateCount = 24;
// The best fraction of the scored points, up to kMaxGoodPoints, form the good density. All others form the
// bad one.
constexpr double kGoodFraction = 0.15;
constexpr size_t kMaxGoodPoints = 25;
// A space counts as exhausted once this many random samples for each observed point were all duplicates.
constexpr size_t kSamplesPerObservation = 30;

using Point = std::vector<double>;
using Random = std::mt19937_64;

double SampleUniform(const Dimension& dimension, Random& random) {
  if (dimension.choices.empty()) return std::uniform_real_distribution<double>()(random);
  return static_cast<double>(std::uniform_int_distribution<size_t>(0, dimension.choices.size() - 1)(random));
}

// A Parzen density: a mixture of the uniform prior and one kernel around each of `centres`. A kernel is
// uniform in each dimension that its centre lacks.
class Density {
 public:
  // With `weight_by_rank`, the kernels' weights decrease linearly in the order of `centres`.
  Density(const SearchSpace& space, std::span<const Observation> centres, bool weight_by_rank)
      : space_(space), centres_(centres) {
    const auto count = static_cast<double>(centres.size());
    for (size_t i = 0; i < centres.size(); ++i)
      weights_.push_back(weight_by_rank ? 2 * (count - static_cast<double>(i)) / (count + 1) : 1);
    // The last weight is that of the uniform prior.
    weights_.push_back(1);
    for (size_t d = 0; d < space.size(); ++d) {
      bandwidths_.push_back(ComputeBandwidth(d));
      for (const Observation& centre : centres) log_peaks_.push_back(ComputeLogPeak(d, centre.point[d]));
    }
  }

  Point Sample(Random& random) const {
    const size_t chosen = std::discrete_distribution<size_t>(weights_.begin(), weights_.end())(random);
    Point point(space_.size());
    for (size_t d = 0; d < space_.size(); ++d) {
      const double centre = chosen < centres_.size() ? centres_[chosen].point[d] : kAbsent;
      if (centre == kAbsent) {
        point[d] = SampleUniform(space_[d], random);
      } else if (!space_[d].choices.empty()) {
        point[d] =
            std::bernoulli_distribution(bandwidths_[d])(random) ? SampleUniform(space_[d], random) : centre;
      } else {
        do {
          point[d] = std::normal_distribution<double>(centre, bandwidths_[d])(random);
        } while (point[d] < 0 || point[d] > 1);
      }
    }
    return point;
  }

  // Returns the logarithm of the density at `point`, relative to the uniform density and up to a constant.
  double ComputeLogDensity(const Point& point) const {
    std::vector<double> log_kernels(weights_.size());
    for (size_t d = 0; d < space_.size(); ++d) {
      if (point[d] == kAbsent) continue;
      const bool is_categorical = !space_[d].choices.empty();
      const double log_other_choice = std::log(bandwidths_[d]);
      for (size_t i = 0; i < centres_.size(); ++i) {
        const double centre = centres_[i].point[d];
        if (centre == kAbsent) continue;
        const double peak = log_peaks_[d * centres_.size() + i];
        const double distance = (point[d] - centre) / bandwidths_[d];
        log_kernels[i] += is_categorical && distance != 0 ? log_other_choice : peak - distance * distance / 2;
      }
    }
    const double highest = std::ranges::max(log_kernels);
    double sum = 0;
    for (size_t i = 0; i < log_kernels.size(); ++i) sum += weights_[i] * std::exp(log_kernels[i] - highest);
    return highest + std::log(sum);
  }

 private:
  // Returns the kernels' bandwidth in dimension `d`: a standard deviation for a range, or the probability of
  // resampling uniformly for a choice.
  double ComputeBandwidth(size_t d) const {
    RunningStats mean;
    for (const Observation& centre : centres_) {
      if (centre.point[d] != kAbsent) mean.Add(centre.point[d]);
    }
    const auto count = static_cast<double>(mean.count());
    const Dimension& dimension = space_[d];
    if (!dimension.choices.empty()) return std::clamp(2 / (count + 2), 0.2, 0.5);
    // Scott's rule, with lower bounds so that a few similar points do not end exploration, and so that the
    // adjacent integer of an integer range can still be sampled.
    const double scott = count < 2 ? 0
                                   : mean.ComputeStandardDeviation() *
                                         std::pow(count, -1.0 / static_cast<double>(space_.size() + 4));
    const double step = dimension.is_integer ? 1 / (dimension.max - dimension.min + 1) : 0;
    return std::max({scott, 0.5 / (count + 1), 0.02, step / 2});
  }

  // Returns the logarithm of a kernel's value at its `centre` in dimension `d`, relative to the uniform
  // density.
  double ComputeLogPeak(size_t d, double centre) const {
    if (centre == kAbsent) return 0;
    const double bandwidth = bandwidths_[d];
    if (const auto choices = static_cast<double>(space_[d].choices.size()); choices > 0)
      return std::log(bandwidth + (1 - bandwidth) * choices);
    const double width = bandwidth * std::numbers::sqrt2;
    const double mass_in_range = (std::erf((1 - centre) / width) + std::erf(centre / width)) / 2;
    return std::log(std::numbers::inv_sqrtpi / width / mass_in_range);
  }

  const SearchSpace& space_;
  const std::span<const Observation> centres_;
  std::vector<double> weights_;
  std::vector<double> bandwidths_;
  // Indexed by dimension * centres_.size() + centre.
  std::vector<double> log_peaks_;
};

}  // namespace

std::optional<Point> SuggestPoint(const SearchSpace& space, std::span<const Observation> observed,
                                  uint64_t seed) {
  Random random(GenerateRandomWords(seed, RngStream::kSearch, observed.size(), 64, 1)[0]);
  // Rounds `point` to valid coordinates, and returns whether it differs from every observed point.
  const auto snap_and_check_new = [&](Point& point) {
    for (size_t d = 0; d < space.size(); ++d) point[d] = space[d].SnapCoordinate(point[d]);
    ClearInactiveCoordinates(space, point);
    return std::ranges::none_of(
        observed, [&](const Observation& other) { return std::ranges::equal(other.point, point); });
  };

  const auto scored_count = static_cast<size_t>(std::ranges::count_if(
      observed, [](const Observation& observation) { return observation.score.has_value(); }));
  if (observed.size() >= kInitialRandomPoints && scored_count >= kMinScoredPoints) {
    std::vector<Observation> ranked(observed.begin(), observed.end());
    std::ranges::stable_sort(ranked, std::greater(), &Observation::score);
    const size_t good_count = std::min(
        static_cast<size_t>(std::ceil(kGoodFraction * static_cast<double>(scored_count))), kMaxGoodPoints);
    const Density good(space, std::span(ranked).first(good_count), /*weight_by_rank=*/true);
    const Density bad(space, std::span(ranked).subspan(good_count), /*weight_by_rank=*/false);
    std::optional<Point> best;
    double best_ratio = -HUGE_VAL;
    for (int i = 0; i < kCandidateCount; ++i) {
      Point candidate = good.Sample(random);
      if (!snap_and_check_new(candidate)) continue;
      if (const double ratio = good.ComputeLogDensity(candidate) - bad.ComputeLogDensity(candidate);
          ratio > best_ratio) {
        best_ratio = ratio;
        best = std::move(candidate);
      }
    }
    if (best) return best;
  }

  // Falls back to uniform sampling.
  const Density prior(space, {}, /*weight_by_rank=*/false);
  for (size_t sample = 0; sample < kSamplesPerObservation * (observed.size() + kInitialRandomPoints);
       ++sample) {
    if (Point point = prior.Sample(random); snap_and_check_new(point)) return point;
  }
  return std::nullopt;
}

}  // namespace discern
