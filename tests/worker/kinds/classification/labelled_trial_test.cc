// Complete trials on labelled sets.

#include "tests/worker/kinds/classification/labelled_trial.h"

#include "common/stats/inference.h"
#include "tests/support.h"

namespace discern {
namespace {

constexpr std::string_view kSmallMlpYaml = "\nmodel: {mlp: {widths: [32]}}\n";

TEST(LabelledTrial, NullPValuesAreCalibratedAtAnyClassBalance) {
  constexpr int kRunCount = 60;
  for (const double positive_fraction : {0.5, 0.65, 0.95}) {
    int small_p_value_count = 0;
    for (int seed = 0; seed < kRunCount; ++seed) {
      std::mt19937_64 random(seed);
      const LabelledTrial trial(
          GenerateLabelledRows(300, 32, positive_fraction, random),
          absl::StrCat("seed: ", seed, kSmallMlpYaml, "training: {epochs: 2}\nevaluation: {validations: 2}"));
      small_p_value_count += trial.result.evidence().distinguished_p_value() < 0.2 ? 1 : 0;
    }
    EXPECT_GT(ComputeTwoSidedPValue(small_p_value_count, kRunCount, 0.2), 0.001)
        << positive_fraction << ": " << small_p_value_count;
  }
}

TEST(LabelledTrial, DistinguishesARareClassThatItNeverPredicts) {
  std::mt19937_64 random(1);
  LabelledRows data_set = GenerateLabelledRows(5000, 32, 0.2, random);
  // Class 1 has 5% of the rows, and is never the more likely one.
  for (size_t i = 0; i < data_set.labels.size(); ++i)
    data_set.labels[i] &= data_set.rows[i][0] % 4 == 0 ? 1 : 0;
  const v1::Result result = LabelledTrial(data_set, absl::StrCat("seed: 1", kSmallMlpYaml)).result;
  EXPECT_EQ(result.verdict(), v1::VERDICT_DISTINGUISHED) << result.summary();
  EXPECT_LT(result.test().tpr(), 0.2);
  EXPECT_GT(result.test().roc_auc(), 0.8);
  EXPECT_GT(result.validation().roc_auc(), 0.8);
  EXPECT_FALSE(result.test().collapsed());
}

TEST(LabelledTrial, NearDuplicatesWithRandomLabelsAreMemorized) {
  std::mt19937_64 random(1);
  const LabelledRows data_set = CopyWithNoise(GenerateLabelledRows(200, 32, 0.5, random), 32, 10, 1, random);
  const v1::Result result = LabelledTrial(data_set, absl::StrCat("seed: 1", kSmallMlpYaml)).result;
  EXPECT_LT(result.test().p_value(), 1e-6);
  EXPECT_EQ(result.verdict(), v1::VERDICT_MEMORIZED) << result.summary();
  EXPECT_EQ(result.overlap().seen_fraction(), 1);
  EXPECT_GT(result.overlap().near_duplicate_fraction(), 0.7);
}

TEST(LabelledTrial, EvaluatingOnTheTrainingFileLeavesOnlyItsTestRowsUnseen) {
  std::mt19937_64 random(1);
  const LabelledRows data_set = GenerateLabelledRows(200, 32, 0.5, random);
  const LabelledTrial trained_trial(data_set, absl::StrCat("seed: 1", kSmallMlpYaml));
  const v1::Overlap overlap =
      LabelledTrial(data_set, "seed: 2\ntraining: {epochs: 0}", trained_trial.weights).result.overlap();
  EXPECT_EQ(overlap.seen_fraction(), 0.8);
  EXPECT_EQ(overlap.unseen_samples(), 40);
  EXPECT_EQ(overlap.unseen_accuracy(), trained_trial.result.overlap().unseen_accuracy());
}

}  // namespace
}  // namespace discern
