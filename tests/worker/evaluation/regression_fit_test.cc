#include <bit>
#include <cmath>
#include <functional>

#include "common/kinds/regression/samples.h"
#include "common/planning/verdict.h"
#include "tests/support.h"
#include "worker/evaluation/regression.h"

namespace discern {
namespace {

v1::Spec ResolveRegressionSpec(const std::string& fields) {
  return ResolveSpecOrDie("seed: 1\nregression: {" + fields + "}");
}

// Returns the metrics and verdict of predict(input, target) on 20,000 test points.
v1::Result EvaluateRegressor(const std::string& fields,
                             const std::function<double(double, double)>& predict) {
  constexpr uint32_t kPoints = 20'000;
  v1::Result result;
  *result.mutable_spec() = ResolveRegressionSpec(fields);
  const RegressionSource source(result.spec(), TrialResources());
  std::vector<double> inputs;
  std::vector<double> targets;
  std::vector<float> predictions;
  ForEachSampleBatch(source, RngStream::kTest, 0, kPoints, [&](const Samples& samples, uint64_t, int count) {
    for (int lane = 0; lane < count; ++lane) {
      inputs.push_back(std::bit_cast<double>(samples.words[0][lane]));
      targets.push_back(std::bit_cast<double>(samples.labels[lane]));
      predictions.push_back(static_cast<float>(predict(inputs.back(), targets.back())));
    }
  });
  OverlapAnalysis overlap(source, kPoints, 1);
  overlap.AddTraining(source, 0, source.training_period());
  MeasureFit({inputs, targets, predictions}, source.sequence(), overlap, result);
  AssignVerdicts(std::array{&result}, 1);
  return result;
}

TEST(Fit, MeasuresAKnownError) {
  // 1% of the predictions wrap around 1, and then have an error of 0.99.
  const v1::Result result = EvaluateRegressor(
      "sequence_length: 1e6", [](double, double target) { return std::fmod(target + 0.01, 1); });
  EXPECT_EQ(result.verdict(), v1::VERDICT_DISTINGUISHED);
  EXPECT_NEAR(result.test().mse(), 0.0099, 0.002);
  EXPECT_NEAR(result.test().circular_mse(), 1e-4, 1e-9);
  EXPECT_NEAR(result.fit().median_error(), 0.01, 1e-7);
  EXPECT_EQ(result.fit().within(0).share(), 0);
  EXPECT_NEAR(result.fit().within(1).share(), 0.99, 0.003);
  EXPECT_EQ(result.fit().error_histogram(1) + result.fit().error_histogram(126), 20'000);
  EXPECT_NEAR(result.fit().constant_mse(), 1.0 / 12, 0.002);
}

TEST(Fit, NearestNeighbourMatchesLinearSearch) {
  const RegressionSource source(ResolveRegressionSpec("sequence_length: 300"), TrialResources());
  const std::span<const double> sequence = source.sequence();
  const v1::Result result = EvaluateRegressor("sequence_length: 300", [&](double input, double) {
    return *std::next(std::ranges::min_element(sequence.begin(), sequence.end() - 1, {},
                                               [&](double x) { return std::abs(x - input); }));
  });
  EXPECT_NEAR(result.fit().nearest_neighbour_mse(), result.test().mse(), 1e-7);
}

TEST(Fit, ConstantThatBeatsTrainingMeanIsNotDistinguished) {
  const v1::Result result = EvaluateRegressor("sequence_length: 3", [](double, double) { return 0.5; });
  EXPECT_LT(result.test().mse(), result.fit().constant_mse() - 0.001);
  EXPECT_EQ(result.verdict(), v1::VERDICT_NOT_DISTINGUISHED);
}

TEST(Fit, ShortPeriodIsReportedAsMemorized) {
  const v1::Result result = EvaluateRegressor("lcg: {multiplier: 5, increment: 1, modulus: 1024}",
                                              [](double, double target) { return target; });
  EXPECT_EQ(result.overlap().seen_fraction(), 1);
  EXPECT_EQ(result.verdict(), v1::VERDICT_MEMORIZED);
}

}  // namespace
}  // namespace discern
