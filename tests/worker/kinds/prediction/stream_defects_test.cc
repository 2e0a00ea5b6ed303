// Verdicts and summaries for streams with one known defect.

#include "common/stats/inference.h"
#include "tests/support.h"
#include "tests/worker/kinds/prediction/uploaded_stream.h"
#include "worker/kinds/prediction/repeated_runs.h"

namespace discern {
namespace {

constexpr SymbolSize kBitSymbols = {1, 0};
constexpr SymbolSize kByteSymbols = {8, 0};
constexpr SymbolSize kWordSymbols = {32, 0};

// The classical predictors take most of the time, and the whole-stream tests must not need them.
v1::Result RunWithoutBaselines(const Words& words, int word_bits, SymbolSize size) {
  return RunWithoutTraining(
      UploadWords(words, word_bits, size, ParseSpecOrDie("prediction: {baselines: false}")));
}

std::vector<std::string> ListFailedStreamTests(const v1::Result& result) {
  std::vector<std::string> names;
  for (const v1::PredictionFindings::StreamTest& test : result.prediction().stream_tests()) {
    if (test.corrected_p_value() < 0.001) names.push_back(test.name());
  }
  return names;
}

// Copies `length` symbols from `source` to `target`, and makes the symbols on both sides of the two blocks
// differ.
void CopyBlock(Words& symbols, int source, int target, int length) {
  for (int i = 0; i < length; ++i) symbols[target + i] = symbols[source + i];
  for (const int offset : {-1, length}) {
    const uint64_t original = symbols[source + offset];
    symbols[target + offset] = original == 0 ? 1 : original - 1;
  }
}

TEST(StreamDefects, CommonFactorIsDistinguished) {
  for (const uint64_t factor : {3, 1009}) {
    Words words = GenerateSymbols(MakeRangeSymbolSize(UINT32_MAX / factor), 4000, factor);
    for (uint64_t& word : words) word = word * factor + 1;
    const v1::Result result = RunWithoutBaselines(words, 32, kWordSymbols);
    EXPECT_THAT(ListFailedStreamTests(result), ElementsAre("common factor"));
    EXPECT_THAT(result.summary(), HasSubstr(absl::StrCat("multiples of ", factor)));
  }
}

TEST(StreamDefects, RepeatedBlockIsMemorizedAnywhere) {
  for (const SymbolSize size :
       {kBitSymbols, kByteSymbols, kWordSymbols, MakeRangeSymbolSize(6), MakeRangeSymbolSize(1'000'000)}) {
    for (const int length : {160 / size.bits, 4000}) {
      for (const int target : {4103, 22'001, 25'990}) {
        Words symbols = GenerateSymbols(size, 30'000, target);
        CopyBlock(symbols, 10, target, length);
        const v1::Result result = RunWithoutBaselines(symbols, size.bits, size);
        SCOPED_TRACE(result.summary());
        EXPECT_EQ(result.verdict(), v1::VERDICT_MEMORIZED);
        EXPECT_EQ(result.prediction().repeat_position(), target);
        EXPECT_EQ(result.prediction().repeat_length(), length);
        EXPECT_EQ(result.prediction().repeat_distance(), target - 10);
        EXPECT_DOUBLE_EQ(result.prediction().repeated_fraction(), length / 30'000.0);
        EXPECT_EQ(result.overlap().seen_fraction() > 0, target + length > 24'200);
      }
    }
  }
}

// A small `max_anchors` gives intervals as long as those of a stream of several gigabytes.
TEST(StreamDefects, RepeatOfEightIntervalsIsFoundAtAnyAlignment) {
  for (const SymbolSize size : {kBitSymbols, kByteSymbols, MakeRangeSymbolSize(3)}) {
    for (const int interval : {100, 1000}) {
      for (int seed = 0; seed < 20; ++seed) {
        Words symbols = GenerateSymbols(size, 40 * interval, seed);
        const int target = 20 * interval + 37 * seed;
        CopyBlock(symbols, 1 + seed, target, 8 * interval);
        const PredictionSource source = UploadWords(symbols, size.bits, size).MakeSource();
        const RepeatedRuns repeats = FindRepeatedRuns(source.symbols(), /*max_anchors=*/40);
        EXPECT_EQ(repeats.longest.begin, target) << size.bits << " bits, seed " << seed;
        EXPECT_EQ(repeats.longest.size(), 8 * interval);
      }
    }
  }
}

TEST(StreamDefects, PeriodicStreamIsMemorizedWithItsMinimalPeriod) {
  for (const int period : {1, 3, 12, 256, 1009}) {
    Words symbols = GenerateSymbols(kByteSymbols, 50'000, period);
    for (size_t i = period; i < symbols.size(); ++i) symbols[i] = symbols[i - period];
    const PredictionSource source = UploadWords(symbols, 8, kByteSymbols).MakeSource();
    EXPECT_EQ(FindRepeatedRuns(source.symbols(), /*max_anchors=*/24).distance, period);
    EXPECT_EQ(RunWithoutBaselines(symbols, 8, kByteSymbols).verdict(), v1::VERDICT_MEMORIZED) << period;
  }
}

TEST(StreamDefects, StuckBitsAreDistinguishedAtAnyAlignment) {
  for (const SymbolSize size : {kBitSymbols, kByteSymbols, kWordSymbols}) {
    for (const int length : {48, 80, 300}) {
      for (const int start : {0, 5003, 20'031, 64'000 - length}) {
        Words bits = GenerateSymbols(kBitSymbols, 64'000, start);
        std::fill_n(bits.begin() + start, length, start % 2);
        const v1::Result result = RunWithoutBaselines(bits, 1, size);
        SCOPED_TRACE(result.summary());
        EXPECT_EQ(result.verdict(), v1::VERDICT_DISTINGUISHED);
        EXPECT_THAT(ListFailedStreamTests(result), testing::Contains("longest run"));
      }
    }
  }
}

// Streams of 2^22 bits or more are scanned with wider lanes.
TEST(StreamDefects, StuckBitsAreFoundInALongStream) {
  Words words = GenerateSymbols({64, 0}, 70'000, 1);
  // A 1, 49 zeros across the end of a scanned chunk, and a 1.
  words[4095] = words[4095] << 21 | uint64_t{1} << 20;
  words[4096] = words[4096] >> 30 | uint64_t{1} << 34;
  EXPECT_THAT(RunWithoutBaselines(words, 64, kBitSymbols).summary(),
              HasSubstr("the value 0 occurs 49 times in a row from index 262,124"));
}

TEST(StreamDefects, StuckWordInPackedBitsIsDistinguished) {
  for (const int period : {8, 16, 24, 32, 64}) {
    Words bits = GenerateSymbols(kBitSymbols, 64'000, period);
    CopyBlock(bits, 1003, 1003 + period, 64);
    const v1::Result result = RunWithoutBaselines(bits, 1, kBitSymbols);
    EXPECT_EQ(result.verdict(), v1::VERDICT_DISTINGUISHED);
    EXPECT_THAT(result.summary(),
                HasSubstr(absl::StrCat("fails the longest run test: the ", period, "-bit pattern")));
  }
}

TEST(StreamDefects, StuckSymbolWithARangeIsDistinguished) {
  for (const auto& [range, length] : {std::pair<uint64_t, int>(3, 30), {6, 20}, {62, 9}, {1'000'000, 4}}) {
    const SymbolSize size = MakeRangeSymbolSize(range);
    Words symbols = GenerateSymbols(size, 10'000, range);
    std::fill_n(symbols.begin() + 700, length, 2);
    symbols[699] = symbols[700 + length] = 0;
    EXPECT_THAT(RunWithoutBaselines(symbols, size.bits, size).summary(),
                HasSubstr(absl::StrCat("fails the longest run test: the value 2 occurs ", length,
                                       " times in a row from index 700")));
  }
}

TEST(StreamDefects, MissingByteValueIsDistinguishedInAnySymbolSize) {
  Words bytes = GenerateSymbols(kByteSymbols, 12'000, 1);
  std::erase(bytes, 17);
  for (const SymbolSize size : {kBitSymbols, kByteSymbols, kWordSymbols, {64, 0}}) {
    const v1::Result result = RunWithoutBaselines(bytes, 8, size);
    EXPECT_EQ(result.verdict(), v1::VERDICT_DISTINGUISHED);
    EXPECT_THAT(result.summary(),
                HasSubstr("fails the value counts test: the value 17 occurs 0 times in 11,9"));
  }
}

TEST(StreamDefects, ValueMissingFromOneByteOfAWordIsDistinguished) {
  for (const SymbolSize size :
       {kWordSymbols, MakeRangeSymbolSize(1'000'000), MakeRangeSymbolSize(1'000'000'000'000'000)}) {
    Words words = GenerateSymbols(size, 12'000, 1);
    std::erase_if(words, [](uint64_t word) { return (word >> 8 & 0xff) == 200; });
    EXPECT_THAT(RunWithoutBaselines(words, size.bits, size).summary(),
                HasSubstr("fails the value counts test: the value 200 occurs 0 times in bits 8 to 15"));
  }
}

TEST(StreamDefects, MissingOrFrequentSymbolIsDistinguished) {
  for (const uint64_t range : {62, 120, 1000}) {
    const SymbolSize size = MakeRangeSymbolSize(range);
    Words symbols = GenerateSymbols(size, 40'000, 1);
    Words missing = symbols;
    std::erase(missing, 41);
    EXPECT_THAT(RunWithoutBaselines(missing, size.bits, size).summary(),
                HasSubstr("fails the value counts test: the value 41 occurs 0 times"));
    for (size_t i = 0; i < symbols.size(); i += 150) symbols[i] = 41;
    EXPECT_THAT(RunWithoutBaselines(symbols, size.bits, size).summary(),
                HasSubstr("fails the value counts test: the value 41 occurs"));
  }
}

TEST(StreamDefects, FrequentWordIsDistinguished) {
  Words words = GenerateSymbols(kWordSymbols, 20'000, 1);
  for (int i = 0; i < 5; ++i) words[1 + 3001 * i] = 0x12345678;
  for (const SymbolSize size : {kBitSymbols, kByteSymbols, kWordSymbols})
    EXPECT_THAT(ListFailedStreamTests(RunWithoutBaselines(words, 32, size)), ElementsAre("frequent word"))
        << size.bits;
}

TEST(StreamDefects, FrequentWordIsCountedBeyondTheSample) {
  const SymbolSize size = {40, 0};
  Words words = GenerateSymbols(size, 5'000'000, 1);
  for (int i = 0; i < 20; ++i) words[4'300'000 + 30'011 * i] = 0xabcdef0123;
  EXPECT_THAT(RunWithoutBaselines(words, size.bits, size).summary(),
              HasSubstr("the value 0xabcdef0123 occurs at least 20 times in 5,000,000 40-bit words"));
}

TEST(StreamDefects, TemporaryBiasIsDistinguished) {
  Words bits = GenerateSymbols(kBitSymbols, 400'000, 1);
  for (int i = 100'000; i < 104'000; i += 2) bits[i] = 1;
  EXPECT_THAT(ListFailedStreamTests(RunWithoutBaselines(bits, 1, kBitSymbols)),
              testing::Contains("dispersion"));
}

// Returns random words, each of which occurs `copy_count` times in a row.
Words GenerateRepeatedWords(int copy_count, uint64_t seed) {
  Words words;
  for (const uint64_t word : GenerateSymbols(kWordSymbols, 24'000 / copy_count, seed))
    words.insert(words.end(), copy_count, word);
  return words;
}

// Binomial tests would give p < 0.01 for nearly every one of these streams.
TEST(StreamDefects, DependentWordsAreNotBiasedOrFrequent) {
  constexpr int kRunCount = 30;
  for (const int copy_count : {2, 3}) {
    std::map<std::string, int> small_counts;
    for (int seed = 0; seed < kRunCount; ++seed) {
      const v1::Result result =
          RunWithoutBaselines(GenerateRepeatedWords(copy_count, seed), 32, kWordSymbols);
      EXPECT_EQ(result.verdict(), v1::VERDICT_DISTINGUISHED);
      for (const auto& test : result.prediction().stream_tests())
        small_counts[test.name()] += test.p_value() < 0.01 ? 1 : 0;
    }
    for (const char* name : {"bit bias", "value counts", "frequent word"})
      EXPECT_GT(ComputeBinomialPValue(small_counts.at(name), kRunCount, 0.01), 0.001)
          << name << ", " << copy_count << " copies";
  }
}

TEST(StreamDefects, EntropyBoundOfDoubledWordsIsAboveTheirRate) {
  for (const SymbolSize size : {kBitSymbols, kWordSymbols}) {
    const v1::Result result = RunWithoutTraining(UploadWords(GenerateRepeatedWords(2, 1), 32, size));
    EXPECT_THAT(result.summary(), HasSubstr("is predictable"));
    EXPECT_THAT(result.summary(), Not(testing::ContainsRegex("biased|entropy")));
    EXPECT_GE(result.prediction().compression_ratio(), 0.5);
    EXPECT_GE(result.prediction().min_entropy_bound(), result.prediction().compression_ratio());
    EXPECT_LT(result.prediction().min_entropy_bound(), 0.85);
  }
}

TEST(StreamDefects, GoodSourceHasNoEntropyDeficit) {
  for (const SymbolSize size :
       {kBitSymbols, kWordSymbols, MakeRangeSymbolSize(6), MakeRangeSymbolSize(1'000'000)}) {
    const v1::Result result = RunWithoutBaselines(GenerateSymbols(size, 5000, 1), size.bits, size);
    EXPECT_NEAR(result.prediction().min_entropy_bound(), 1, 1e-12) << size.bits;
    EXPECT_FALSE(result.prediction().has_compression_ratio());
  }
}

TEST(StreamDefects, ShortStreamReportsLengthRequiredForMissingValue) {
  Words bytes = GenerateSymbols(kByteSymbols, 20'000, 1);
  std::erase(bytes, 17);
  const auto run_prefix = [&](uint64_t count) {
    return RunWithoutBaselines(Words(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(count)), 8,
                               kBitSymbols);
  };
  const v1::Result result = run_prefix(1000);
  EXPECT_THAT(result.summary(),
              HasSubstr("The stream is too short to show a missing byte value, which needs"));
  ASSERT_EQ(result.prediction().length_requirements_size(), 1);
  const uint64_t byte_count = result.prediction().length_requirements(0).length() / 8 + 1;
  EXPECT_EQ(run_prefix(byte_count).verdict(), v1::VERDICT_DISTINGUISHED);
  EXPECT_EQ(run_prefix(byte_count).prediction().length_requirements_size(), 0);
  EXPECT_EQ(run_prefix(byte_count * 4 / 5).verdict(), v1::VERDICT_NOT_DISTINGUISHED);
}

TEST(StreamDefects, ShortStreamReportsLengthRequiredForMersenneTwister) {
  const auto run_length = [](uint64_t length) {
    return RunWithoutTraining({ResolveSpecOrDie(
        absl::StrCat("seed: 1\nprediction: {generator: {name: mt19937}, length: ", length, "}"))});
  };
  const v1::Result result = run_length(10'000);
  EXPECT_THAT(result.summary(), HasSubstr("too short to show a linear recurrence"));
  ASSERT_EQ(result.prediction().length_requirements_size(), 1);
  const v1::Result longer = run_length(result.prediction().length_requirements(0).length());
  EXPECT_EQ(longer.verdict(), v1::VERDICT_DISTINGUISHED);
  EXPECT_EQ(longer.prediction().length_requirements_size(), 0);
}

TEST(StreamDefects, ShortTestReportsRequiredSampleCount) {
  const auto run_test = [](uint64_t count) {
    return RunWithoutTraining({ResolveSpecOrDie(
        absl::StrCat("seed: 1\nprediction: {generator: {name: minstd}, length: 3000}\nevaluation: "
                     "{validation_samples: 100, test_samples: ",
                     count, "}"))});
  };
  const uint64_t required = run_test(5).prediction().required_test_samples();
  EXPECT_THAT(run_test(required - 1).summary(),
              HasSubstr(absl::StrCat("needs evaluation.test_samples of at least ", required)));
  EXPECT_EQ(run_test(required).verdict(), v1::VERDICT_DISTINGUISHED);
}

}  // namespace
}  // namespace discern
