// The classical predictors, and the selection among them.

#include <rapidcheck.h>

#include "common/stats/inference.h"
#include "tests/support.h"
#include "tests/worker/kinds/prediction/uploaded_stream.h"
#include "worker/kinds/prediction/predictor.h"

namespace discern {
namespace {

PredictionInput MakeGeneratorInput(const std::string& generator, uint64_t length, int seed = 1) {
  return {ResolveSpecOrDie(
      absl::StrCat("seed: ", seed, "\nprediction: {length: ", length, ", generator: ", generator, "}"))};
}

TEST(ClassicalPredictors, EachKnownGeneratorSelectsItsPredictor) {
  const std::tuple<std::string, std::string, double> cases[] = {
      {"{name: minstd}", "linear congruence (16807 s + 0) mod 2147483647", 1},
      {"{name: lcg, multiplier: 0x5851f42d4c957f2d, increment: 77, modulus: 0}",
       "linear congruence (6364136223846793005 s + 77)", 1},
      {"{name: lcg, multiplier: 1234567, increment: 5, modulus: 1000000007}",
       "linear congruence (1234567 s + 5) mod 1000000007", 1},
      {"{name: randu}", "linear congruence", 1},
      {"{name: mt19937}", "linear recurrence over GF(2) degree 19,937, in 32 bits", 1},
      {"{name: lfsr, taps: [607, 273]}", "linear recurrence over GF(2) degree 607", 1},
      {"{name: xorshift128+}", "linear recurrence over GF(2)", 0.505},
      {"{name: glibc}", "lagged sum x[n-3] + x[n-31]", 0.98},
      {"{name: java}", "lagged sum", 0.85},
      {"{name: speck32/64, rounds: 1}", "", 0.7},
  };
  for (const auto& [generator, expected_predictor, min_accuracy] : cases) {
    const v1::Result result = RunWithoutTraining(MakeGeneratorInput(generator, 80'000));
    const v1::PredictionFindings& findings = result.prediction();
    EXPECT_EQ(result.verdict(), v1::VERDICT_DISTINGUISHED) << generator;
    EXPECT_THAT(findings.winner().name() + " " + findings.winner().detail(),
                testing::StartsWith(expected_predictor));
    EXPECT_GE(result.test().accuracy(), min_accuracy) << generator;
    EXPECT_LT(findings.min_entropy_bound(), min_accuracy == 1 ? 0.004 : 0.99) << generator;
  }
}

TEST(ClassicalPredictors, BinaryRecurrencePredictsAnyShortLfsr) {
  EXPECT_TRUE(rc::check([] {
    const int degree = *rc::gen::resize(100, rc::gen::inRange(2, 400));
    const PredictionInput input = MakeGeneratorInput(
        absl::StrCat("{name: lfsr, taps: [", degree, ", ", *rc::gen::inRange(1, degree), "]}"), 3000, degree);
    const PredictionSource source = input.MakeSource();
    const WordView view(source.symbols(), 1, true);
    Words predictions(1000);
    Words targets(predictions.size());
    FitBinaryRecurrence(view, 2000).at(0).predict(2000, predictions);
    view.Read(2000, targets);
    RC_ASSERT(predictions == targets);
  }));
}

// A `period` of 0 stands for one that is longer than the stream.
TEST(Prediction, ShortPeriodIsMemorized) {
  for (const auto& [generator, period] :
       {std::pair("{name: lfsr, taps: [12, 11, 10, 4]}", 4095),
        {"{name: java, bits: 3, shift: 0}", 0},
        {"{name: lcg, multiplier: 5, increment: 1, modulus: 1024}", 1024}}) {
    const v1::Result result = RunWithoutTraining(MakeGeneratorInput(generator, 50'000));
    EXPECT_EQ(result.verdict() == v1::VERDICT_MEMORIZED, period != 0) << generator;
    EXPECT_EQ(result.overlap().seen_fraction(), period != 0 ? 1 : 0) << generator;
    if (period != 0) {
      EXPECT_EQ(result.prediction().repeat_distance(), period) << generator;
    }
  }
}

// glibc's rand(), scaled to a range. The last range is 2^64 - 59.
TEST(ClassicalPredictors, LaggedSumWorksModuloTheRange) {
  const v1::Spec glibc = MakeGeneratorInput("{name: glibc}", 5000).spec;
  Words outputs(5000);
  MakeGenerator(glibc, glibc.prediction().generator(), 0, TrialResources())(outputs);
  for (const uint64_t range :
       {6L, 62L, 120L, 999'999L, 1'000'000L, 13'983'816L, 1'000'000'000'000'000L, -59L}) {
    Words symbols = outputs;
    for (uint64_t& symbol : symbols)
      symbol = static_cast<uint64_t>(static_cast<unsigned __int128>(symbol) * range >> 31);
    const SymbolSize size = MakeRangeSymbolSize(range);
    const v1::Result result = RunWithoutTraining(UploadWords(symbols, size.bits, size));
    EXPECT_EQ(result.verdict(), v1::VERDICT_DISTINGUISHED) << range;
    EXPECT_EQ(result.prediction().winner().detail(), "x[n-3] + x[n-31]") << range;
  }
}

// A shorter version of tests/bench/calibrate_streams.cc.
TEST(Prediction, NullPValuesAreCalibrated) {
  constexpr int kRunCount = 30;
  for (const SymbolSize size : {SymbolSize{1, 0},
                                {8, 0},
                                {32, 0},
                                MakeRangeSymbolSize(3),
                                MakeRangeSymbolSize(62),
                                MakeRangeSymbolSize(1'000'000),
                                MakeRangeSymbolSize(1'000'000'000'000'000)}) {
    int small_p_value_count = 0;
    for (int seed = 0; seed < kRunCount; ++seed) {
      const v1::Result result =
          RunWithoutTraining(UploadWords(GenerateSymbols(size, 3000, seed), size.bits, size));
      small_p_value_count += result.evidence().distinguished_p_value() < 0.05 ? 1 : 0;
      EXPECT_EQ(result.prediction().repeat_length(), 0) << size.bits;
    }
    EXPECT_GT(ComputeBinomialPValue(small_p_value_count, kRunCount, 0.05), 0.001)
        << size.bits << " bits: " << small_p_value_count;
  }
}

}  // namespace
}  // namespace discern
