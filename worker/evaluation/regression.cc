#include "worker/evaluation/regression.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "common/stats/inference.h"
#include "hwy/contrib/sort/vqsort.h"
#include "worker/evaluation/classification.h"

namespace discern {
namespace {

// `fit.within` has the fraction of absolute errors below each of these.
constexpr double kErrorBounds[] = {0.004, 0.02, 0.04, 0.1};
// The bins cover the errors from -1 to 1.
constexpr int kErrorHistogramBins = 250;
constexpr size_t kPlottedPointCount = 300;
// `fit.stretch` is a magnified plot of the smallest inputs among the first kMaxZoomCandidates test points. It
// ends where the total variation of the targets reaches kZoomVariation, so that single oscillations are
// visible.
constexpr size_t kMaxZoomCandidates = 200'000;
constexpr double kZoomVariation = 12;
// A network whose predictions have a smaller range than this is treated as constant.
constexpr double kCollapsedPredictionRange = 0.01;

double Square(double x) { return x * x; }

// Returns entries in ascending order of `values`. An entry's `key` is the bit pattern of a double, which has
// the same order because none is negative, and its `value` is that double's index.
std::vector<hwy::K64V64> SortWithIndices(std::span<const double> values) {
  std::vector<hwy::K64V64> entries(values.size());
  for (size_t i = 0; i < values.size(); ++i)
    entries[i] = {.value = i, .key = std::bit_cast<uint64_t>(values[i])};
  hwy::VQSort(entries.data(), entries.size(), hwy::SortAscending());
  return entries;
}

// The nearest-neighbour baseline. Each vector has an element for each test input.
struct NearestNeighbors {
  // The target of the nearest training input.
  std::vector<double> predictions;
  // Whether that training input equals the test input.
  std::vector<bool> is_exact_match;
};

NearestNeighbors FindNearestNeighbors(std::span<const double> training_sequence,
                                      std::span<const double> inputs) {
  NearestNeighbors neighbors = {std::vector<double>(inputs.size()), std::vector<bool>(inputs.size())};
  const std::vector<hwy::K64V64> training =
      SortWithIndices(training_sequence.first(training_sequence.size() - 1));
  // The index in `training` of the first input that is not below the query, or of the last if there is none.
  size_t upper = 0;
  for (const hwy::K64V64& query : SortWithIndices(inputs)) {
    while (upper + 1 < training.size() && training[upper].key < query.key) ++upper;
    const auto compute_distance = [&](size_t i) {
      return std::abs(std::bit_cast<double>(training[i].key) - std::bit_cast<double>(query.key));
    };
    const size_t nearest =
        upper > 0 && compute_distance(upper - 1) <= compute_distance(upper) ? upper - 1 : upper;
    neighbors.predictions[query.value] = training_sequence[training[nearest].value + 1];
    neighbors.is_exact_match[query.value] = compute_distance(nearest) == 0;
  }
  return neighbors;
}

// A predictor's squared errors on a subset of the test points, compared with those of two constant
// predictors. A gain is the constant's squared error minus the predictor's.
struct SquaredErrorComparison {
  // Uses each point i for which is_included(i), with the prediction predict(i).
  template <class IsIncluded, class Predict>
  SquaredErrorComparison(std::span<const double> targets, double training_mean, const IsIncluded& is_included,
                         const Predict& predict) {
    RunningStats test_mean;
    for (size_t i = 0; i < targets.size(); ++i) {
      if (is_included(i)) test_mean.Add(targets[i]);
    }
    for (size_t i = 0; i < targets.size(); ++i) {
      if (!is_included(i)) continue;
      const double point_error = Square(predict(i) - targets[i]);
      squared_error.Add(point_error);
      gain.Add(Square(training_mean - targets[i]) - point_error);
      gain_over_test_mean.Add(Square(test_mean.value() - targets[i]) - point_error);
    }
  }

  // Both gains must be significant. Otherwise a constant predictor would pass whenever it happened to be
  // nearer to the true mean than the training mean is.
  double ComputePValue() const {
    return std::max(gain.ComputePValueAboveZero(), gain_over_test_mean.ComputePValueAboveZero());
  }

  RunningStats squared_error;
  // Over the mean of the training targets.
  RunningStats gain;
  RunningStats gain_over_test_mean;
};

// Sets `test.circular_mse`, `fit.error_histogram`, `fit.median_error` and `fit.within` of `result`.
void MeasureErrorDistribution(const RegressionPoints& test, v1::Result& result) {
  v1::Fit& fit = *result.mutable_fit();
  std::fill_n(RepeatedFieldBackInserter(fit.mutable_error_histogram()), kErrorHistogramBins, 0);
  std::vector<double> absolute_errors(test.targets.size());
  RunningStats circular_squared_error;
  for (size_t i = 0; i < absolute_errors.size(); ++i) {
    const double error = test.predictions[i] - test.targets[i];
    const int bin =
        std::clamp(static_cast<int>((error + 1) / 2 * kErrorHistogramBins), 0, kErrorHistogramBins - 1);
    ++(*fit.mutable_error_histogram())[bin];
    absolute_errors[i] = std::abs(error);
    circular_squared_error.Add(Square(std::min(absolute_errors[i], 1 - absolute_errors[i])));
  }
  result.mutable_test()->set_circular_mse(circular_squared_error.value());
  const size_t point_count = absolute_errors.size();
  hwy::VQSort(absolute_errors.data(), point_count, hwy::SortAscending());
  fit.set_median_error(
      std::midpoint(absolute_errors[(point_count - 1) / 2], absolute_errors[point_count / 2]));
  for (const double bound : kErrorBounds) {
    v1::Fit::Within& within = *fit.add_within();
    within.set_error(bound);
    within.set_share(ComputeRatio(std::ranges::lower_bound(absolute_errors, bound) - absolute_errors.begin(),
                                  point_count));
  }
}

// Sets `fit.sample` to the first test points, and `fit.stretch` to points with the smallest inputs.
void SelectPlottedPoints(const RegressionPoints& test, v1::Fit& fit) {
  const auto add_point = [&](size_t i, v1::Fit::Draws& points) {
    points.add_inputs(static_cast<float>(test.inputs[i]));
    points.add_truths(static_cast<float>(test.targets[i]));
    points.add_predictions(test.predictions[i]);
  };
  for (size_t i = 0; i < std::min(kPlottedPointCount, test.inputs.size()); ++i)
    add_point(i, *fit.mutable_sample());

  const std::vector<hwy::K64V64> sorted =
      SortWithIndices(test.inputs.first(std::min(kMaxZoomCandidates, test.inputs.size())));
  size_t zoom_length = 1;
  for (double variation = 0;
       zoom_length < sorted.size() && (variation < kZoomVariation || zoom_length < kPlottedPointCount);
       ++zoom_length)
    variation +=
        std::abs(test.targets[sorted[zoom_length].value] - test.targets[sorted[zoom_length - 1].value]);
  const size_t plotted_count = std::min(zoom_length, kPlottedPointCount);
  for (size_t i = 0; i < plotted_count; ++i)
    add_point(sorted[i * zoom_length / plotted_count].value, *fit.mutable_stretch());
}

}  // namespace

void MeasureFit(const RegressionPoints& test, std::span<const double> training_sequence,
                const OverlapAnalysis& analysis, v1::Result& result) {
  const double training_mean = std::reduce(training_sequence.begin() + 1, training_sequence.end()) /
                               static_cast<double>(training_sequence.size() - 1);
  const NearestNeighbors neighbors = FindNearestNeighbors(training_sequence, test.inputs);
  const auto compare_errors = [&](const auto& is_included, const auto& predict) {
    return SquaredErrorComparison(test.targets, training_mean, is_included, predict);
  };
  const auto include_all = [](size_t /*i*/) { return true; };
  const auto include_unseen = [&](size_t i) { return analysis.IsFirstUnseen(i); };
  const auto predict_by_network = [&](size_t i) { return double{test.predictions[i]}; };
  const auto predict_by_neighbor = [&](size_t i) { return neighbors.predictions[i]; };
  const auto predict_by_lookup = [&](size_t i) {
    return neighbors.is_exact_match[i] ? neighbors.predictions[i] : training_mean;
  };
  const SquaredErrorComparison all = compare_errors(include_all, predict_by_network);
  const SquaredErrorComparison unseen = compare_errors(include_unseen, predict_by_network);

  const size_t point_count = test.targets.size();
  result.mutable_test()->set_samples(point_count);
  result.mutable_test()->set_mse(all.squared_error.value());
  result.mutable_test()->set_p_value(all.ComputePValue());
  const auto [min_prediction, max_prediction] = std::ranges::minmax(test.predictions);
  result.mutable_test()->set_collapsed(max_prediction - min_prediction < kCollapsedPredictionRange &&
                                       all.gain.value() < all.squared_error.value());
  MeasureErrorDistribution(test, result);

  v1::Fit& fit = *result.mutable_fit();
  SelectPlottedPoints(test, fit);
  fit.set_mse_low(std::max(all.squared_error.ComputeLowerBound(), 0.0));
  fit.set_mse_high(std::min(all.squared_error.ComputeUpperBound(), 1.0));
  fit.set_constant_mse(all.squared_error.value() + all.gain.value());
  fit.set_nearest_neighbour_mse(compare_errors(include_all, predict_by_neighbor).squared_error.value());
  fit.set_unseen_mse(unseen.squared_error.value());
  fit.set_unseen_constant_mse(unseen.squared_error.value() + unseen.gain.value());
  fit.set_unseen_gain_high(std::min(unseen.gain.ComputeUpperBound(), 1.0));

  uint64_t seen_count = 0;
  for (size_t i = 0; i < point_count; ++i) seen_count += analysis.IsSeen(i) ? 1 : 0;
  v1::Overlap& overlap = *result.mutable_overlap();
  overlap.set_seen_fraction(ComputeRatio(seen_count, point_count));
  overlap.set_unseen_samples(unseen.squared_error.count());
  overlap.set_unseen_p_value(unseen.ComputePValue());
  overlap.set_lookup_p_value(compare_errors(include_all, predict_by_lookup).ComputePValue());
}

}  // namespace discern
