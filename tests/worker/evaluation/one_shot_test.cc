#include "worker/evaluation/one_shot.h"

#include <cmath>
#include <functional>

#include "common/kinds/kind.h"
#include "common/kinds/siamese/samples.h"
#include "common/stats/inference.h"
#include "tests/support.h"

namespace discern {
namespace {

// Returns the metrics of `tasks` test tasks, with the `similarity` of two sequences' first words in place of
// a network.
v1::Result EvaluateSimilarity(int seed, const std::string& fields, uint32_t tasks,
                              const std::function<float(uint64_t, uint64_t)>& similarity) {
  const v1::Spec spec =
      ResolveSpecOrDie(absl::StrCat("seed: ", seed, "\nsiamese: {first: {cipher: {name: speck64/96}}, ",
                                    fields, "}\nevaluation: {test_samples: ", tasks, "}"));
  const auto source = GetKind(spec).make_source(spec, TrialResources());
  std::vector<uint64_t> words;
  ForEachSampleBatch(*source, RngStream::kTest, 0, uint64_t{3} * tasks,
                     [&](const Samples& samples, uint64_t, int count) {
                       words.insert(words.end(), samples.words[0].begin(), samples.words[0].begin() + count);
                     });
  std::vector<float> scores;
  for (size_t i = 0; i < words.size(); i += 3)
    scores.insert(scores.end(), {similarity(words[i], words[i + 1]), similarity(words[i], words[i + 2])});
  v1::Result result;
  MeasureOneShot(scores, OverlapAnalysis(*source, 3 * tasks, seed), CountIndependentTasks(spec), result);
  return result;
}

TEST(OneShot, ConstantScoreGivesOnlyTiesAndChanceAccuracy) {
  const v1::Result result =
      EvaluateSimilarity(1, "pool_samples: 300", 1000, [](uint64_t, uint64_t) { return 1; });
  EXPECT_EQ(result.test().accuracy(), 0.5);
  EXPECT_EQ(result.test().tie_rate(), 1);
  EXPECT_EQ(result.one_shot().ties_as_wins_accuracy(), 1);
  EXPECT_EQ(result.overlap().unseen_p_value(), 1);
  EXPECT_TRUE(result.test().collapsed());
}

// With only 24 test sequences, their sampling error dominates that of the 5,000 tasks.
TEST(OneShot, PValuesAreValidWhenTasksShareSequences) {
  // How often p < 0.05 for a naive binomial test, for `test.p_value` and for `overlap.unseen_p_value`.
  std::array<int, 3> rejection_counts = {};
  for (int seed = 0; seed < 200; ++seed) {
    const v1::Result result = EvaluateSimilarity(seed, "sequences: 60", 5000, [](uint64_t a, uint64_t b) {
      return -std::abs(static_cast<float>(a) - static_cast<float>(b));
    });
    rejection_counts[0] +=
        ComputeBinomialPValue(std::llround(result.test().accuracy() * 5000), 5000, 0.5) < 0.05 ? 1 : 0;
    rejection_counts[1] += result.test().p_value() < 0.05 ? 1 : 0;
    rejection_counts[2] += result.overlap().unseen_p_value() < 0.05 ? 1 : 0;
  }
  EXPECT_LT(ComputeBinomialPValue(rejection_counts[0], 200, 0.05), 1e-6)
      << "treating all tasks as independent should inflate the false-positive rate";
  EXPECT_GT(ComputeBinomialPValue(rejection_counts[1], 200, 0.05), 0.001);
  EXPECT_GT(ComputeBinomialPValue(rejection_counts[2], 200, 0.05), 0.001);
}

}  // namespace
}  // namespace discern
