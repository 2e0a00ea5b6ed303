#include <rapidcheck.h>

#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "common/kinds/kind.h"
#include "common/planning/verdict.h"
#include "common/stats/inference.h"
#include "tests/support.h"
#include "worker/evaluation/classification.h"
#include "worker/evaluation/overlap.h"

namespace discern {
namespace {

using testing::DoubleEq;

// From scipy.stats.binomtest, version 1.18.
TEST(Binomial, MatchesSciPy) {
  struct Row {
    uint64_t successes, trials;
    double baseline, low, high, p_value;
  };
  for (const Row& row : std::vector<Row>{
           {0, 10, 0.5, 0.0, 0.3084971078187608, 1.0},
           {10, 10, 0.5, 0.6915028921812393, 1.0, 0.0009765625},
           {7, 10, 0.5, 0.34754714994000274, 0.9332604888222655, 0.171875},
           {501600, 1000000, 0.5, 0.500619519578802, 0.5025804711531622, 0.0006895199570369783},
           {620, 1000, 0.6, 0.5890982340617007, 0.6501929780067929, 0.10382449783572581},
           {50020000, 100000000, 0.5, 0.50010199680401, 0.5002980031844119, 3.1684620839036414e-05},
       }) {
    EXPECT_NEAR(ComputeClopperPearsonInterval(row.successes, row.trials).low, row.low, 1e-10);
    EXPECT_NEAR(ComputeClopperPearsonInterval(row.successes, row.trials).high, row.high, 1e-10);
    EXPECT_NEAR(ComputeBinomialPValue(row.successes, row.trials, row.baseline) / row.p_value, 1, 1e-9);
  }
  EXPECT_EQ(ComputeBinomialPValue(5, 5, 1), 1);
}

// From scipy.stats.ttest_1samp.
TEST(RunningStats, MatchesSciPy) {
  RunningStats mean;
  for (const double value : {0.3, -0.1, 0.7, 0.2, 0.05, 0.4, -0.25}) mean.Add(value);
  EXPECT_NEAR(mean.ComputePValueAboveZero(), 0.08766073023063259, 1e-12);
  EXPECT_NEAR(mean.ComputeUpperBound(), 0.48146530036019375, 1e-12);
}

TEST(Holm, AdjustedPValuesAreMonotonicAndAtMostOne) {
  EXPECT_THAT(ApplyHolmCorrection(std::array{0.01, 0.04, 0.03, 0.005}),
              ElementsAre(DoubleEq(0.03), DoubleEq(0.06), DoubleEq(0.06), DoubleEq(0.02)));
  EXPECT_THAT(ApplyHolmCorrection(std::array{0.9, 0.6}), ElementsAre(1, 1));
}

TEST(RocAuc, CountsEveryPairWithTiesAsHalf) {
  // scipy.stats.mannwhitneyu's statistic, over the 20 pairs.
  const Roc roc({-2, 1, 0, -3}, {2, 1, 0, -1, 0.5});
  EXPECT_EQ(roc.ComputeArea(), 0.75);
  // The corners are (0, 0.2), (0.25, 0.4), (0.25, 0.6), (0.5, 0.8), (0.5, 1) and (1, 1).
  for (const auto& [false_positive_rate, expected] :
       {std::pair(0.0, 0.2), {0.125, 0.3}, {0.25, 0.6}, {0.375, 0.7}, {0.5, 1}, {1, 1}})
    EXPECT_DOUBLE_EQ(roc.ComputeTruePositiveRate(false_positive_rate), expected);
  EXPECT_TRUE(rc::check([] {
    const auto scores = rc::gen::nonEmpty(
        rc::gen::container<std::vector<float>>(rc::gen::cast<float>(rc::gen::inRange(-5, 5))));
    const std::vector<float> negatives = *scores;
    const std::vector<float> positives = *scores;
    uint64_t half_wins = 0;
    for (const float positive : positives) {
      for (const float negative : negatives)
        half_wins += (positive > negative ? 1 : 0) + (positive >= negative ? 1 : 0);
    }
    RC_ASSERT(Roc(negatives, positives).ComputeArea() ==
              ComputeRatio(half_wins, 2 * negatives.size() * positives.size()));
  }));
}

TEST(MeasureClassifier, FillsTheConfusionMatrix) {
  const v1::TestMetrics test = MeasureClassifier(std::array<float, 8>{3, 2, 1, -1, 0, 1, -2, -3},
                                                 std::array<uint8_t, 8>{1, 1, 1, 1, 1, 0, 0, 0});
  EXPECT_EQ(test.accuracy(), 5.0 / 8);
  EXPECT_EQ(test.tpr(), 3.0 / 5);
  EXPECT_EQ(test.fnr(), 2.0 / 5);
  EXPECT_EQ(test.tnr(), 2.0 / 3);
  EXPECT_EQ(test.fpr(), 1.0 / 3);
  EXPECT_EQ(test.precision(), 3.0 / 4);
  EXPECT_EQ(test.f1(), 2.0 / 3);
  EXPECT_EQ(test.tie_rate(), 1.0 / 8);
  EXPECT_FALSE(test.collapsed());
}

// For each training input, its number of labels of 1 minus its number of labels of 0.
using TrainingVotes = std::map<Words, int>;

// Returns the result and verdict of a trial in which score(words, training_votes) replaces the network.
// `fields` is YAML for the spec's indistinguishability section.
template <class Score>
v1::Result SimulateIndistinguishabilityTrial(const std::string& fields, uint64_t seed,
                                             uint32_t training_samples, uint32_t test_samples,
                                             const Score& score) {
  v1::Result result;
  *result.mutable_spec() = ResolveSpecOrDie(
      absl::StrCat("seed: ", seed, "\nindistinguishability: {cipher: speck32/64, ", fields, "}"));
  const auto source = GetKind(result.spec()).make_source(result.spec(), TrialResources());
  const auto for_each_sample = [&](RngStream stream, uint32_t count, const auto& visit) {
    ForEachSampleBatch(*source, stream, 0, count, [&](const Samples& samples, uint64_t, int lane_count) {
      for (int lane = 0; lane < lane_count; ++lane) {
        Words words;
        for (const WordBatch& word : samples.words) words.push_back(word[lane]);
        visit(words, samples.labels[lane]);
      }
    });
  };
  TrainingVotes training_votes;
  for_each_sample(RngStream::kTrain, training_samples,
                  [&](const Words& words, uint64_t label) { training_votes[words] += label == 1 ? 1 : -1; });
  std::vector<float> scores;
  std::vector<uint8_t> labels;
  for_each_sample(RngStream::kTest, test_samples, [&](const Words& words, uint64_t label) {
    scores.push_back(score(words, training_votes));
    labels.push_back(label);
  });

  *result.mutable_test() = MeasureClassifier(scores, labels);
  OverlapAnalysis overlap(*source, test_samples, seed);
  overlap.AddTraining(*source, training_samples / 3, training_samples);
  overlap.AddTraining(*source, 0, training_samples / 3);
  *result.mutable_overlap() = overlap.Measure(scores, labels, 0.001);
  AssignVerdicts(std::array{&result}, 1);
  return result;
}

// Returns the training votes of a seen input. For any other, predicts that the class is the input's last bit.
float ScoreByLookupOrLastBit(const Words& words, const TrainingVotes& training_votes) {
  const auto found = training_votes.find(words);
  return found != training_votes.end() ? static_cast<float>(found->second)
                                       : static_cast<float>(words.back() & 1) - 0.5F;
}

TEST(Overlap, MatchesDirectCountWithMap) {
  for (const std::string fields : {"iv_bits: 9", "iv_bits: 9, blocks: 3, mode: ofb"}) {
    uint64_t seen_count = 0;
    const v1::Result result = SimulateIndistinguishabilityTrial(
        fields, 1, 300, 2000, [&](const Words& words, const TrainingVotes& training_votes) {
          seen_count += training_votes.count(words);
          return training_votes.contains(words) ? ScoreByLookupOrLastBit(words, training_votes) : 0;
        });
    EXPECT_EQ(result.overlap().seen_fraction(), ComputeRatio(seen_count, 2000));
    EXPECT_DOUBLE_EQ(result.overlap().lookup_accuracy(), 0.5 + ComputeRatio(seen_count, 2000) / 2);
  }
}

TEST(Overlap, UnseenSamplesAreDistinctIvsAbsentFromTraining) {
  std::set<uint64_t> new_ivs;
  const v1::Result result = SimulateIndistinguishabilityTrial(
      "iv_bits: 9, iv_visible: true", 1, 300, 2000,
      [&](const Words& words, const TrainingVotes& training_votes) {
        if (std::ranges::none_of(training_votes,
                                 [&](const auto& entry) { return entry.first[0] == words[0]; }))
          new_ivs.insert(words[0]);
        return 1.0F;
      });
  EXPECT_EQ(result.overlap().unseen_samples(), new_ivs.size());
  EXPECT_THAT(result.summary(), HasSubstr("collapsed"));
}

TEST(Verdict, LookupOfTrainingInputsIsMemorized) {
  const v1::Result result =
      SimulateIndistinguishabilityTrial("iv_bits: 16", 1, 10'000, 100'000, ScoreByLookupOrLastBit);
  EXPECT_EQ(result.verdict(), v1::VERDICT_MEMORIZED);
  EXPECT_NEAR(result.overlap().seen_fraction(), 0.0735, 0.003);
  EXPECT_NEAR(result.overlap().lookup_accuracy(), 0.5368, 0.002);
  EXPECT_THAT(result.summary(), HasSubstr("repeat, which is itself a break"));
}

TEST(Verdict, EcbIsMemorizedEvenWithConstantScores) {
  const v1::Result result = SimulateIndistinguishabilityTrial(
      "mode: ecb", 1, 100, 1000, [](const Words&, const TrainingVotes&) { return 1.0F; });
  EXPECT_EQ(result.verdict(), v1::VERDICT_MEMORIZED);
  EXPECT_EQ(result.overlap().lookup_accuracy(), 1);
  EXPECT_THAT(result.summary(), HasSubstr("ECB is broken"));
}

// Class 0 is always the same input, so its distinct samples are nearly all of class 1.
class ConstantNegativeSource : public SampleSource {
 public:
  SampleShape shape() const override { return {32, 1, 1}; }
  void Generate(RngStream stream, const WordBatch& indices, Samples& samples) const override {
    samples.words.resize(1);
    GenerateRandomWords(1, stream, indices, 32, samples.words);
    for (int lane = 0; lane < kLanes; ++lane) {
      samples.labels[lane] = indices[lane] % 2;
      samples.words[0][lane] *= samples.labels[lane];
    }
  }
};

TEST(Overlap, ConstantPredictionIsNotSignificantOnUnbalancedClasses) {
  const ConstantNegativeSource source;
  std::vector<uint8_t> labels(1000);
  for (size_t i = 0; i < labels.size(); ++i) labels[i] = i % 2;
  const v1::Overlap overlap =
      OverlapAnalysis(source, 1000, 1).Measure(std::vector<float>(1000, 1), labels, 0.001);
  EXPECT_EQ(overlap.unseen_samples(), 501);
  EXPECT_EQ(overlap.unseen_baseline(), overlap.unseen_accuracy());
  EXPECT_GT(overlap.unseen_p_value(), 0.3);
}

// In CTR, an IV's two ciphertexts differ in the last bit alone, so a prediction from that bit is correct for
// both or for neither. Counting them, or their repeats, as independent would give far too many small
// p-values.
TEST(Verdict, NullPValuesAreCalibratedWithRepeatedSamples) {
  for (const std::string fields :
       {"mode: ctr, iv_bits: 9", "mode: cbc, iv_bits: 9", "mode: cbc, iv: counter", "mode: ofb",
        "iv: counter, iv_bits: 8", "rounds: 1, iv: counter", "rounds: 1, iv_bits: 17"}) {
    int small_p_value_count = 0;
    for (int seed = 0; seed < 300; ++seed)
      small_p_value_count +=
          SimulateIndistinguishabilityTrial(fields, seed, 100, 2000, ScoreByLookupOrLastBit)
                      .overlap()
                      .unseen_p_value() < 0.05
              ? 1
              : 0;
    EXPECT_GT(ComputeBinomialPValue(small_p_value_count, 300, 0.05), 0.001)
        << fields << ": " << small_p_value_count;
    EXPECT_GT(small_p_value_count, 2) << fields;
  }
}

// At one round, the ciphertext reveals the last bit of IV xor message. That bit is independent of the message
// unless the selection of unseen samples favours even or odd IVs.
TEST(Verdict, SelectionOfUnseenSamplesIsIndependentOfLabels) {
  for (const std::string fields :
       {"rounds: 1, iv: counter", "rounds: 1, iv_bits: 17", "rounds: 1, iv: counter, iv_bits: 18"}) {
    for (const uint64_t flip : {0, 1}) {
      const v1::Result result = SimulateIndistinguishabilityTrial(
          fields, 1, 30'000, 100'000, [&](const Words& words, const TrainingVotes&) {
            return static_cast<float>((((words[0] ^ words[1]) >> 2) & 1) ^ flip) - 0.5F;
          });
      EXPECT_GT(result.overlap().unseen_samples(), 10'000);
      EXPECT_EQ(result.overlap().unseen_baseline(), 0.5);
      EXPECT_EQ(result.verdict(), v1::VERDICT_NOT_DISTINGUISHED) << result.summary();
    }
  }
}

TEST(Verdict, ChanceAccuracyOnFewRepeatedInputsIsNotMemorization) {
  int significant_count = 0;
  for (int seed = 0; seed < 10; ++seed) {
    const v1::Result result = SimulateIndistinguishabilityTrial("iv: counter, iv_bits: 8", seed, 1000, 20'000,
                                                                ScoreByLookupOrLastBit);
    significant_count += result.test().p_value() < 1e-6 ? 1 : 0;
    EXPECT_EQ(result.evidence().memorized_p_value(), 1) << result.summary();
  }
  EXPECT_GT(significant_count, 0);
}

TEST(Verdict, ShortTestReportsRequiredSampleCount) {
  v1::Result result = SimulateIndistinguishabilityTrial("mode: cbc", 1, 100, 9, ScoreByLookupOrLastBit);
  EXPECT_EQ(result.evidence().required_samples(), 10);
  EXPECT_THAT(result.summary(),
              HasSubstr("too short to show anything at alpha 0.001: it has 9 distinct unseen "
                        "samples, and even a perfect score needs 10."));
  result = SimulateIndistinguishabilityTrial("mode: cbc", 1, 100, 10, ScoreByLookupOrLastBit);
  EXPECT_EQ(result.evidence().required_samples(), 0);
  EXPECT_THAT(result.summary(), Not(HasSubstr("too short")));
  AssignVerdicts(std::array{&result}, 8);
  EXPECT_EQ(result.evidence().required_samples(), 13);
}

TEST(Verdict, NotDistinguishedBoundsAdvantageWithoutClaimingSecurity) {
  const v1::Result result =
      SimulateIndistinguishabilityTrial("mode: cbc", 1, 1000, 10'000, ScoreByLookupOrLastBit);
  EXPECT_EQ(result.verdict(), v1::VERDICT_NOT_DISTINGUISHED);
  EXPECT_THAT(result.summary(), HasSubstr(absl::StrFormat("advantage of up to %.4f",
                                                          2 * result.overlap().unseen_accuracy_high() - 1)));
  EXPECT_THAT(result.summary(), HasSubstr("indistinguishability.iv_visible"));
  EXPECT_THAT(result.summary(), Not(HasSubstr("secure")));
}

}  // namespace
}  // namespace discern
