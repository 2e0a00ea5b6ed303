// The whole-stream tests' p-values, against SciPy and against direct counts.

#include <rapidcheck.h>

#include <cmath>

#include "common/stats/inference.h"
#include "tests/support.h"
#include "tests/worker/kinds/prediction/uploaded_stream.h"
#include "worker/kinds/prediction/stream_tests/battery.h"
#include "worker/kinds/prediction/stream_tests/field_counts.h"

namespace discern {
namespace {

std::map<std::string, double> ComputeStreamPValues(const Words& symbols, SymbolSize size) {
  const PredictionSource source = UploadWords(symbols, size.bits, size).MakeSource();
  v1::PredictionFindings findings;
  RunStreamTests(source.symbols(), {}, 0.001, 0.5, findings);
  std::map<std::string, double> p_values;
  for (const auto& test : findings.stream_tests()) p_values[test.name()] = test.p_value();
  return p_values;
}

auto IsRelativelyNear(double expected) { return testing::DoubleNear(expected, 1e-6 * expected); }

TEST(StreamStatistics, FieldProbabilitiesMatchEnumeration) {
  for (const uint64_t range : {3, 6, 62, 120, 257, 1000, 70'001}) {
    const SymbolSize size = MakeRangeSymbolSize(range);
    const PredictionSource source = UploadWords(Words(3000), size.bits, size).MakeSource();
    const WordView view(source.symbols(), size.bits, true);
    for (const int field_bits : {1, std::min(size.bits, 8)}) {
      for (int shift = 0; shift + field_bits <= size.bits; ++shift) {
        std::vector<double> counts(size_t{1} << field_bits);
        for (uint64_t word = 0; word < range; ++word) ++counts[word >> shift & MakeLowBitMask(field_bits)];
        for (size_t value = 0; value < counts.size(); ++value)
          ASSERT_DOUBLE_EQ(view.GetFieldProbability(shift, field_bits, value), counts[value] / range)
              << range;
      }
    }
  }
}

TEST(StreamStatistics, BulkReadsMatchSingleReads) {
  const PredictionSource source = UploadWords(GenerateSymbols({8, 0}, 2000, 1), 8, {8, 0}).MakeSource();
  for (const WordView& view : WordView::ListViews(source.symbols())) {
    for (uint64_t first = 0; first < 5; ++first) {
      Words words(3 * first + 1);
      view.Read(first, words);
      for (size_t i = 0; i < words.size(); ++i) EXPECT_EQ(words[i], view[first + i]) << view.bits();
    }
  }
}

TEST(StreamStatistics, HistogramDividesTheSampleSizeByTheDispersion) {
  BatchedHistogram even(2);
  BatchedHistogram uneven(2);
  for (uint32_t batch = 0; batch < 100; ++batch) {
    even.AddBatch(std::array{45U, 55U});
    uneven.AddBatch(batch % 2 == 0 ? std::array{35U, 65U} : std::array{55U, 45U});
  }
  // 2 * binom.sf(5499, 10000, 0.5)
  EXPECT_THAT(even.GetPValue(5500, 0.5), IsRelativelyNear(1.551064057e-23));
  // chi2_contingency([[35, 65], [55, 45]] * 50).statistic / 99
  EXPECT_THAT(uneven.GetDispersion(), IsRelativelyNear(4.081216202));
  // 2 * binom.sf(1191 - 1, 2166, 0.5): the counts over 4.0812 x (1 + 13 / 99).
  EXPECT_THAT(uneven.GetPValue(5500, 0.5), IsRelativelyNear(3.777194039e-06));
}

TEST(StreamStatistics, ValueCountsMatchSciPy) {
  // All batches have nearly equal counts, so the dispersion is below 1 and the test is exact.
  Words symbols(1220);
  for (size_t i = 0; i < symbols.size(); ++i) symbols[i] = i % 61;
  // 62 values in a table of 64: 64 * 2 * binom.cdf(0, 1220, 1 / 62)
  EXPECT_THAT(ComputeStreamPValues(symbols, MakeRangeSymbolSize(62)).at("value counts"),
              IsRelativelyNear(3.102755077e-07));
}

TEST(StreamStatistics, EqualCountsAreNotSignificant) {
  Words symbols(6000);
  for (size_t i = 0; i < symbols.size(); ++i) symbols[i] = i % 6;
  const std::map<std::string, double> p_values = ComputeStreamPValues(symbols, MakeRangeSymbolSize(6));
  EXPECT_TRUE(p_values.contains("value counts"));
  for (const auto& [name, p_value] : p_values) EXPECT_EQ(p_value, 1) << name;
}

TEST(StreamStatistics, FrequentWordMatchesSciPy) {
  const SymbolSize size = MakeRangeSymbolSize(1'000'000'000'000'000);
  Words symbols = GenerateSymbols(size, 20'000, 1);
  symbols[15'000] = symbols[5];
  // 1e15 * binom.sf(1, 20000, 1e-15)
  EXPECT_THAT(ComputeStreamPValues(symbols, size).at("frequent word"),
              IsRelativelyNear(1.9998999999733355e-07));
}

TEST(StreamStatistics, DispersionPValueIsAboveChiSquareTail) {
  // 256 batches of 16 symbols, with alternately 11 and 5 ones in each bit: Z^2 is 2.25 in each.
  Words symbols(4096);
  for (size_t i = 0; i < symbols.size(); ++i) symbols[i] = i % 16 < (i / 16 % 2 == 0 ? 11U : 5U) ? 3 : 0;
  // The 2 bits share half of the level, and the pooled bits, with Z^2 = 4.5, have the other half.
  const double p_value = ComputeStreamPValues(symbols, {2, 0}).at("dispersion");
  EXPECT_THAT(p_value, IsRelativelyNear(2 * std::exp(-128 * (3.5 - std::log(4.5)))));
  // 2 * chi2.sf(4.5 * 256, 255)
  EXPECT_GT(p_value, 1.051124759e-113);
}

TEST(StreamStatistics, LongestRunMatchesADirectScan) {
  EXPECT_TRUE(rc::check([] {
    const uint64_t range = *rc::gen::element<uint64_t>(3, 6, 62, 120, 1'000'000, 13'983'816);
    const SymbolSize size = MakeRangeSymbolSize(range);
    Words symbols = GenerateSymbols(size, 2000, *rc::gen::arbitrary<uint32_t>());
    const int length = 2 + 16 / size.bits + *rc::gen::inRange(0, 20);
    const int start = *rc::gen::element(0, 2000 - length, *rc::gen::resize(100, rc::gen::inRange(0, 1000)));
    std::fill_n(symbols.begin() + start, length, symbols[start]);
    int longest = 0;
    for (size_t i = 1, run = 0; i < symbols.size(); ++i) {
      run = symbols[i] == symbols[i - 1] ? run + 1 : 0;
      longest = std::max(longest, static_cast<int>(run));
    }
    const double expected = std::min(1.0, 2000 * std::pow(static_cast<double>(range), -longest));
    RC_ASSERT(std::abs(ComputeStreamPValues(symbols, size).at("longest run") / expected - 1) < 1e-9);
  }));
}

}  // namespace
}  // namespace discern
