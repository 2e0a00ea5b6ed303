#include <numeric>
#include <set>

#include "absl/strings/str_join.h"
#include "tests/client/read_file.h"

namespace discern {
namespace {

// Pearson's statistic against `range` equally likely symbols, in standard deviations from its mean.
double ComputeChiSquareScore(std::span<const uint64_t> symbols, size_t range) {
  std::vector<double> counts(range);
  for (const uint64_t symbol : symbols) ++counts.at(symbol);
  const double expected = static_cast<double>(symbols.size()) / static_cast<double>(range);
  double statistic = 0;
  for (const double count : counts) statistic += (count - expected) * (count - expected) / expected;
  const auto degrees_of_freedom = static_cast<double>(range - 1);
  return (statistic - degrees_of_freedom) / std::sqrt(2 * degrees_of_freedom);
}

std::pair<uint32_t, uint64_t> GetSymbolSize(const absl::StatusOr<PreparedUpload>& upload) {
  EXPECT_OK(upload.status()) << upload.status();
  return upload.ok() ? std::pair(upload->description.bits(), upload->description.range())
                     : std::pair(0U, uint64_t{0});
}

template <class T, class Draw>
std::string DrawBinary(size_t count, const Draw& draw) {
  return Concatenate(count, [&](size_t /*index*/) {
    const auto value = static_cast<T>(draw());
    return std::string(reinterpret_cast<const char*>(&value), sizeof(value));
  });
}

class DistributionTest : public testing::Test {
 protected:
  double DrawReal() { return std::generate_canonical<double, 53>(random_); }

  std::mt19937_64 random_{1};
};

TEST_F(DistributionTest, PaddingThatCouldBeADefectIsAmbiguous) {
  using testing::Pair;
  const std::string multiples = GenerateLines(5000, [&] { return random_() % 1'431'655'765 * 3; });
  const std::string even = GenerateLines(5000, [&] { return random_() % 128 * 2; });
  const std::string top_bit_set = GenerateLines(5000, [&] { return random_() >> 32 | 1U << 31; });
  const std::string top_bit_clear = DrawBinary<uint8_t>(5000, [&] { return random_() % 128; });
  const std::string no_255 = DrawBinary<uint8_t>(50'000, [&] { return random_() % 255; });
  for (const auto& [content, bits] :
       {std::pair(multiples, 32), {even, 8}, {top_bit_set, 32}, {top_bit_clear, 8}, {no_255, 8}}) {
    const absl::Status status = ReadContent(content).status();
    ASSERT_THAT(status, IsAmbiguous(absl::StrCat("--bits ", bits, ",")));
    EXPECT_THAT(GetSymbolSize(ReadContent(content, absl::StrCat("bits: ", bits))), Pair(bits, 0));
    const std::string range(status.message().substr(status.message().rfind(' ')));
    const absl::StatusOr<PreparedUpload> upload = ReadContent(content, "range:" + range);
    const auto [symbol_bits, symbol_range] = GetSymbolSize(upload);
    const std::vector<uint64_t> symbols = UnpackItems(upload);
    EXPECT_EQ(std::ranges::min(symbols), 0);
    EXPECT_EQ(std::ranges::max(symbols),
              symbol_range > 0 ? symbol_range - 1 : MakeLowBitMask(static_cast<int>(symbol_bits)));
  }
}

TEST_F(DistributionTest, PlainRangesNeedNoOption) {
  for (const auto& [low, count] : {std::pair(1, 6),
                                   {0, 10},
                                   {1, 31},
                                   {0, 37},
                                   {0, 62},
                                   {1, 100},
                                   {-100, 201},
                                   {0, 250},
                                   {0, 1000},
                                   {1, 365},
                                   {100, 900}})
    EXPECT_EQ(GetSymbolSize(ReadContent(GenerateLines(
                                20'000, [&] { return low + static_cast<int>(random_() % count); })))
                  .second,
              count);
  for (const int bits : {1, 4, 7, 15, 31, 48, 64})
    EXPECT_THAT(
        GetSymbolSize(ReadContent(GenerateLines(2000, [&] { return random_() & MakeLowBitMask(bits); }))),
        testing::Pair(bits, 0));
}

TEST_F(DistributionTest, EvidentDefectsAreTestedAsTheyAre) {
  using testing::Pair;
  // None of these may become a narrower range in which it is uniform.
  EXPECT_THAT(GetSymbolSize(ReadContent(GenerateLines(5000, [&] { return random_() & 0xef; }))),
              Pair(8, 240));
  EXPECT_THAT(GetSymbolSize(
                  ReadContent(GenerateLines(5000, [&] { return std::array{1, 2, 3, 5, 6}[random_() % 5]; }))),
              Pair(3, 6));
  EXPECT_THAT(
      GetSymbolSize(ReadContent(DrawBinary<uint64_t>(5000, [&] { return (random_() >> 32) * 0x100000001; }))),
      Pair(1, 0));
  for (const double mean : {12, 64, 80, 100, 128}) {
    std::normal_distribution<double> normal(mean, mean / 10);
    EXPECT_THAT(ReadContent(DrawBinary<uint8_t>(30'000, [&] { return std::lround(normal(random_)); }))
                    .value()
                    .description.format(),
                testing::AnyOf(v1::DataFile::FORMAT_BINARY, v1::DataFile::FORMAT_SYMBOLS))
        << mean;
  }
  for (const double probability : {0.1, 0.4, 0.49}) {
    const auto draw_byte = [&] {
      int byte = 0;
      for (int i = 0; i < 8; ++i) byte = 2 * byte + (DrawReal() < probability ? 1 : 0);
      return byte;
    };
    EXPECT_THAT(GetSymbolSize(ReadContent(DrawBinary<uint8_t>(100'000, draw_byte))), Pair(1, 0))
        << probability;
  }
}

TEST_F(DistributionTest, RandomBytesArePackedBitsWhateverTheyStartWith) {
  for (const std::string& start : {std::string(), std::string("\xff\xfe"), std::string("\xef\xbb\xbf"),
                                   std::string("["), std::string(1024, '\0')}) {
    const std::string content = start + DrawBinary<uint64_t>(1000, [&] { return random_(); });
    EXPECT_EQ(UnpackItems(ReadContent(content)).size(), 8 * content.size());
  }
}

TEST_F(DistributionTest, OutlierDoesNotWidenTheRange) {
  const auto draw_lines = [&] { return GenerateLines(3000, [&] { return 100 + random_() % 100; }); };
  EXPECT_THAT(ReadContent(draw_lines() + "17\n" + draw_lines()),
              IsAmbiguous("line 3001 has a value that is far from the others"));
  const absl::StatusOr<PreparedUpload> upload = ReadContent("3000\n" + draw_lines() + "17");
  EXPECT_EQ(UnpackItems(upload).size(), 3000);
  EXPECT_EQ(GetSymbolSize(upload).second, 100);
}

TEST_F(DistributionTest, RepeatedFileIsNotAmbiguous) {
  for (const size_t count : {300, 100'000}) {
    const std::string integers = GenerateLines(count, [&] { return random_() >> 32; });
    const std::string reals = GenerateLines(count, [&] { return DrawReal(); });
    for (const std::string& block : {integers, reals})
      EXPECT_EQ(UnpackItems(ReadContent(Concatenate(10, [&](size_t /*index*/) { return block; }))).size(),
                10 * count);
  }
}

TEST_F(DistributionTest, RoundedIntegersAreAmbiguous) {
  EXPECT_THAT(ReadContent(GenerateLines(
                  5000, [&] { return absl::StrFormat("%.5E", static_cast<double>(random_() >> 32)); })),
              IsAmbiguous("were rounded"));
  EXPECT_THAT(
      ReadContent(GenerateLines(5000, [&] { return static_cast<uint64_t>(static_cast<double>(random_())); })),
      IsAmbiguous("were rounded"));
}

TEST_F(DistributionTest, RoundedRealsGiveUniformSymbols) {
  for (const int decimals : {1, 2, 3, 4}) {
    const absl::StatusOr<PreparedUpload> upload = ReadContent(
        GenerateLines(50'000, [&] { return absl::StrFormat("%.*f", decimals, DrawReal()); }), "range: 0..1");
    const auto [bits, range] = GetSymbolSize(upload);
    EXPECT_LT(ComputeChiSquareScore(UnpackItems(upload), range > 0 ? range : size_t{1} << bits), 4)
        << decimals;
  }
}

TEST_F(DistributionTest, CoarseRealsAreAmbiguous) {
  EXPECT_THAT(ReadContent(GenerateLines(
                  5000, [&] { return absl::StrFormat("%.2f", static_cast<double>(random_() % 256) / 255); })),
              IsAmbiguous("--distribution any"));
  EXPECT_EQ(
      GetSymbolSize(ReadContent(GenerateLines(5000, [&] { return static_cast<double>(random_() % 11) / 10; }),
                                "range: 0..1"))
          .second,
      11);
}

TEST_F(DistributionTest, NoColumnOfAListIsSkippedOrMixedIn) {
  const auto draw_byte = [&] { return random_() % 256; };
  const std::string stuck =
      GenerateLines(2000, [&] { return absl::StrCat(draw_byte(), " 0 ", draw_byte()); });
  EXPECT_THAT(ReadContent(stuck), IsAmbiguous("--rows list"));
  EXPECT_EQ(UnpackItems(ReadContent(stuck, "rows: list")).size(), 6000);
  EXPECT_THAT(ReadContent(GenerateLines(
                  2000, [&] { return absl::StrFormat("tok_%016x,%d", random_(), draw_byte()); })),
              IsAmbiguous("--column 1"));
  std::vector<int> sbox(256);
  std::iota(sbox.begin(), sbox.end(), 0);
  const auto draw_sbox = [&] {
    std::ranges::shuffle(sbox, random_);
    return absl::StrJoin(sbox, " ");
  };
  EXPECT_THAT(ReadContent(GenerateLines(8, draw_sbox)), IsAmbiguous("--rows shuffles"));
}

TEST_F(DistributionTest, FractionsGiveTheirNumerators) {
  for (const auto& [denominator, count, decimals] : {std::tuple(255U, 256U, 4),
                                                     {37U, 37U, 3},
                                                     {20U, 21U, 2},
                                                     {10'007U, 10'007U, 6},
                                                     {32'767U, 32'768U, 6},
                                                     {0x7fffffffU, 0x80000000U, 16}}) {
    std::vector<uint64_t> expected;
    const std::string text = GenerateLines(3000, [&] {
      return absl::StrFormat("%.*f", decimals,
                             static_cast<double>(expected.emplace_back(random_() % count)) / denominator);
    });
    EXPECT_EQ(UnpackItems(ReadContent(text)), expected) << denominator;
  }
}

TEST_F(DistributionTest, QuantilesAreUniformForAnyDistribution) {
  std::exponential_distribution<double> exponential;
  std::bernoulli_distribution bernoulli(0.02);
  for (const std::string& text : {GenerateLines(100'000, [&] { return exponential(random_); }),
                                  GenerateLines(100'000, [&] { return bernoulli(random_) ? 1 : 0; })}) {
    const absl::StatusOr<PreparedUpload> upload = ReadContent(text, "distribution: any");
    EXPECT_LT(ComputeChiSquareScore(UnpackItems(upload), size_t{1} << GetSymbolSize(upload).first), 4);
  }
}

TEST_F(DistributionTest, DitheringKeepsARepeatedBlock) {
  for (const std::string options : {"", "distribution: any"}) {
    const std::string block = GenerateLines(1000, [&] { return absl::StrFormat("%.4f", DrawReal()); });
    const std::vector<uint64_t> symbols = UnpackItems(ReadContent(block + block, options));
    ASSERT_EQ(symbols.size(), 2000);
    EXPECT_TRUE(std::ranges::equal(std::span(symbols).subspan(20, 980), std::span(symbols).last(980)));
  }
}

TEST_F(DistributionTest, RowsAreRankedOneToOne) {
  std::vector<int> items = {1, 2, 3, 4, 5, 6};
  std::array<std::set<std::string>, 3> rows;
  do {
    rows[0].insert(absl::StrJoin(items, " "));
    rows[1].insert(absl::StrJoin(items.begin(), items.begin() + 3, " "));
    if (std::ranges::is_sorted(std::span(items).first(3)))
      rows[2].insert(absl::StrJoin(items.begin(), items.begin() + 3, " "));
  } while (std::ranges::next_permutation(items).found);
  for (const std::set<std::string>& distinct : rows) {
    const std::string text = absl::StrJoin(distinct, "\n") + "\n";
    const absl::StatusOr<PreparedUpload> upload =
        ReadContent(absl::StrCat(text, text, text), "rows: draws, range: 1..6");
    const std::vector<uint64_t> symbols = UnpackItems(upload);
    EXPECT_EQ(GetSymbolSize(upload).second, distinct.size());
    EXPECT_EQ(std::set(symbols.begin(), symbols.end()).size(), distinct.size());
    EXPECT_THAT(symbols, testing::Each(testing::Lt(distinct.size())));
  }
}

TEST_F(DistributionTest, LongShufflesAreUniformUnlessTheShuffleIsBiased) {
  const auto draw_decks = [&](bool is_naive) {
    return GenerateLines(5000, [&] {
      std::array<int, 52> deck;
      std::iota(deck.begin(), deck.end(), 0);
      for (size_t i = 0; i < deck.size(); ++i)
        std::swap(deck[i], deck[is_naive ? random_() % 52 : i + random_() % (52 - i)]);
      return absl::StrJoin(deck, ",");
    });
  };
  const std::string fair = draw_decks(false);
  EXPECT_THAT(ReadContent(fair), IsAmbiguous("--rows shuffles"));
  EXPECT_LT(ComputeChiSquareScore(UnpackItems(ReadContent(fair, "rows: shuffles")), 52), 4);
  EXPECT_GT(ComputeChiSquareScore(UnpackItems(ReadContent(draw_decks(true), "rows: shuffles")), 52), 10);
  EXPECT_THAT(ReadContent(fair + absl::StrJoin(std::vector(52, 1), ","), "rows: shuffles"),
              IsRejected("line 5001"));
}

}  // namespace
}  // namespace discern
