// The rank test, near-duplicate search and verdict of a labelled set.

#include <rapidcheck.h>

#include <functional>
#include <set>

#include "common/stats/rank_test.h"
#include "common/stats/test_size.h"
#include "tests/support.h"
#include "tests/worker/evaluation/labelled_rows.h"
#include "worker/evaluation/classification.h"
#include "worker/evaluation/labelled.h"

namespace discern {
namespace {

// From scipy.stats.mannwhitneyu, version 1.18: exact up to 600 samples, and asymptotic for 2,000. The last is
// from scipy.stats.irwinhall. The tolerance covers merged ranks, which change the statistic slightly.
TEST(RankSum, MatchesSciPyWithoutTies) {
  struct Case {
    uint64_t size, positive_count, shift;
    double p_value, tolerance;
  };
  for (const Case& row : std::vector<Case>{{100, 35, 60, 0.0001350536393991234, 1e-9},
                                           {100, 95, 100, 2.955337086412197e-05, 1e-9},
                                           {200, 3, 900, 0.00013248058474189128, 1e-9},
                                           {600, 60, 105, 5.3503640462652747e-05, 0.05},
                                           {2000, 700, 300, 0.00010539449687736328, 0.05},
                                           {100'000, 4, 300, 1.7511292027606407e-05, 0.05}}) {
    std::vector<uint64_t> order(row.size);
    std::iota(order.begin(), order.end(), 0);
    const std::vector<float> scores(order.begin(), order.end());
    std::ranges::stable_sort(order, {},
                             [&](uint64_t i) { return i * 7919 % row.size * row.size + row.shift * i; });
    std::vector<uint8_t> labels(row.size);
    for (const uint64_t i : std::span(order).last(row.positive_count)) labels[i] = 1;
    EXPECT_NEAR(ComputeRankSumPValue(scores, labels) / row.p_value, 1, row.tolerance) << row.size;
  }
}

// With two distinct scores it is Fisher's exact test. From scipy.stats.fisher_exact.
TEST(RankSum, MatchesSciPyWithTwoScores) {
  struct Case {
    // Class 1 with the high and the low score, then class 0.
    std::array<size_t, 4> counts;
    double p_value, tolerance;
  };
  for (const Case& row : std::vector<Case>{{{8, 2, 10, 80}, 8.62785939071913e-06, 1e-6},
                                           {{3, 2, 5, 9990}, 3.3584871262236458e-09, 1e-6},
                                           {{2, 998, 1, 99000}, 0.0002977029990297703, 1e-6},
                                           {{60, 940, 100, 2900}, 0.00023575261044789613, 1e-6},
                                           {{560, 440, 1450, 1550}, 1.546125977150345e-05, 0.001},
                                           {{5200, 4800, 4800, 5200}, 8.334397055715856e-09, 0.001}}) {
    std::vector<float> scores;
    std::vector<uint8_t> labels;
    for (size_t count_index = 0; count_index < 4; ++count_index) {
      scores.insert(scores.end(), row.counts[count_index], count_index % 2 == 0 ? 1 : -1);
      labels.insert(labels.end(), row.counts[count_index], count_index < 2 ? 1 : 0);
    }
    EXPECT_NEAR(ComputeRankSumPValue(scores, labels) / row.p_value, 1, row.tolerance) << row.counts[0];
  }
}

TEST(RankSum, MatchesEveryPermutationOfTiedScores) {
  EXPECT_TRUE(rc::check([] {
    const int size = *rc::gen::inRange(1, 11);
    const auto scores = *rc::gen::container<std::vector<float>>(
        size, rc::gen::cast<float>(rc::gen::resize(100, rc::gen::inRange(-2, 3))));
    auto labels = *rc::gen::container<std::vector<uint8_t>>(size, rc::gen::element<uint8_t>(0, 1));
    const double p_value = ComputeRankSumPValue(scores, labels);
    const double observed_area = ComputeRocAuc(scores, labels);
    uint64_t extreme_count = 0;
    uint64_t permutation_count = 0;
    std::ranges::sort(labels);
    do {
      ++permutation_count;
      extreme_count += ComputeRocAuc(scores, labels) >= observed_area ? 1 : 0;
    } while (std::ranges::next_permutation(labels).found);
    RC_ASSERT(std::abs(p_value - ComputeRatio(extreme_count, permutation_count)) < 1e-12);
  }));
}

TEST(RankSum, PerfectRankingIsBelowSmallestAlpha) {
  for (const auto& [size, positive_count] : {std::pair(10'000, 100), {10'000, 129}, {10'000, 5000}}) {
    std::vector<float> scores(size);
    std::iota(scores.begin(), scores.end(), 0);
    std::vector<uint8_t> labels(size);
    std::fill_n(labels.rbegin(), positive_count, 1);
    EXPECT_LT(ComputeRankSumPValue(scores, labels), 1e-100) << positive_count;
    std::ranges::reverse(labels);
    EXPECT_NEAR(ComputeRankSumPValue(scores, labels), 1, 1e-6) << positive_count;
  }
}

TEST(RequiredSamples, DependOnClassProportions) {
  const auto count_required = [](uint32_t size, uint32_t positive_count) {
    v1::Overlap overlap;
    overlap.set_unseen_samples(size);
    overlap.mutable_unseen_ranking()->set_positive_count(positive_count);
    return CountRequiredSamples(overlap, 0.001);
  };
  // C(12, 6) = 924, C(40, 2) = 780 and C(46, 2) = 1,035.
  EXPECT_EQ(count_required(12, 6), 14);
  EXPECT_EQ(count_required(14, 7), 0);
  EXPECT_EQ(count_required(40, 38), 60);
  EXPECT_EQ(count_required(46, 2), 0);
  EXPECT_EQ(count_required(1000, 1), 2000);
  EXPECT_EQ(count_required(100, 0), 202);
  EXPECT_EQ(count_required(0, 0), 14);
}

// The fraction of rows that are a near-duplicate, and no exact duplicate, of an earlier row.
double MeasureMergedFraction(const BitRows& rows) {
  const RowClusters clusters = ClusterRows(rows, 1, [] {});
  size_t merged_count = 0;
  for (size_t i = 0; i < rows.size(); ++i)
    merged_count += clusters.first_equal[i] == i && clusters.first_similar[i] != i ? 1 : 0;
  return ComputeRatio(merged_count, rows.size());
}

TEST(NearDuplicates, NoisyCopiesJoinTheirOriginalsCluster) {
  struct Case {
    int bit_count, original_count, copy_count, flip_count;
  };
  for (const Case& row : std::vector<Case>{{32, 1000, 3, 1},
                                           {32, 1000, 3, 2},
                                           {32, 200, 10, 2},
                                           {64, 5000, 2, 3},
                                           {64, 8, 200, 2},
                                           {64, 30, 100, 5},
                                           {200, 500, 4, 15},
                                           {1024, 200, 3, 80}}) {
    std::mt19937_64 random(1);
    const LabelledRows set =
        CopyWithNoise(GenerateLabelledRows(row.original_count, row.bit_count, 0.5, random), row.bit_count,
                      row.copy_count, row.flip_count, random);
    const std::vector<uint32_t> clusters = ClusterRows(set.rows, 1, [] {}).first_similar;
    size_t separated_count = 0;
    for (size_t i = 0; i < clusters.size(); ++i)
      separated_count += clusters[i] != clusters[i - i % row.copy_count] ? 1 : 0;
    SCOPED_TRACE(absl::StrCat(row.bit_count, " bits, ", row.original_count, " originals"));
    EXPECT_LE(separated_count, clusters.size() / 500);
    EXPECT_GT(std::set(clusters.begin(), clusters.end()).size(), 0.9 * row.original_count);
  }
}

TEST(NearDuplicates, CopiesAreNotSplitWhenClustersAreLinkedByChance) {
  for (const auto& [bit_count, original_count, flip_count] : {std::tuple(32, 300, 3), {16, 50, 1}}) {
    std::mt19937_64 random(1);
    const LabelledRows set = CopyWithNoise(GenerateLabelledRows(original_count, bit_count, 0.5, random),
                                           bit_count, 10, flip_count, random);
    const std::vector<uint32_t> clusters = ClusterRows(set.rows, 1, [] {}).first_similar;
    EXPECT_LE(std::set(clusters.begin(), clusters.end()).size(), original_count) << bit_count;
  }
}

TEST(NearDuplicates, RareCopiesAmongIndependentRowsAreFound) {
  std::mt19937_64 random(1);
  BitRows rows = GenerateLabelledRows(20'000, 64, 0.5, random).rows;
  for (size_t i = 0; i < 20; ++i) rows.words.push_back(rows.words[i] ^ uint64_t{0x1111} << i);
  const std::vector<uint32_t> clusters = ClusterRows(rows, 1, [] {}).first_similar;
  for (size_t i = 0; i < 20; ++i) EXPECT_EQ(clusters[20'000 + i], clusters[i]);
}

TEST(NearDuplicates, IndependentRowsAreNotMergedAtAnyEntropy) {
  std::mt19937_64 random(1);
  const std::vector<std::pair<std::string, std::function<uint64_t()>>> sources = {
      {"8 bits", [&] { return random() >> 56; }},
      {"16 bits", [&] { return random() >> 48; }},
      {"24 bits", [&] { return random() >> 40; }},
      {"64 bits", [&] { return random(); }},
      // NOLINTNEXTLINE(misc-redundant-expression): each call returns new bits.
      {"sparse", [&] { return random() & random() & random() & random(); }},
      {"one word twice", [&] { return (random() >> 32) * 0x1'0000'0001; }},
      {"one word four times", [&] { return (random() >> 48) * 0x1'0001'0001'0001; }},
      {"one-hot",
       [&] {
         uint64_t row = 0;
         for (int field = 0; field < 8; ++field) row = row << 4 | 1 << random() % 4;
         return row;
       }},
      {"one word twice, and a rare flag",
       [&] { return (random() >> 48) * 0x1'0001 | (random() % 20 == 0 ? 1ULL << 40 : 0); }},
      {"a thermometer code", [&] { return ~uint64_t{0} >> random() % 64; }},
      {"a very rare class with 32 constant bits", [&] { return random() >> (random() % 50 == 0 ? 32 : 0); }},
      {"a rare class with 32 constant bits", [&] { return random() >> (random() % 10 == 0 ? 32 : 0); }},
      {"a rare class with 48 constant bits", [&] { return random() >> (random() % 10 == 0 ? 48 : 0); }},
      {"a class with 44 constant bits", [&] { return random() >> (random() % 2 == 0 ? 44 : 0); }},
      {"numbers of any magnitude", [&] { return random() >> random() % 48; }}};
  for (const auto& [name, generate_row] : sources) {
    for (const size_t row_count : {300, 3000}) {
      BitRows rows = {1, std::vector<uint64_t>(row_count)};
      std::ranges::generate(rows.words, generate_row);
      EXPECT_LT(MeasureMergedFraction(rows), 0.05) << name << ", " << row_count << " rows";
    }
  }
}

// Rows of three 24-bit words, so that one word straddles two of a BitRows. Test row i is training row i for i
// below 100, and has one bit flipped from 100 to 199. From 200 on, rows are new and each occurs twice.
class OverlappingSource : public SampleSource {
 public:
  SampleShape shape() const override { return {24, 3, 3}; }
  void Generate(RngStream stream, const WordBatch& indices, Samples& samples) const override {
    WordBatch originals = indices;
    for (uint64_t& index : originals)
      index = stream == RngStream::kTest && index >= 200 ? 10'000 + index / 2 : index;
    samples.words.resize(3);
    GenerateRandomWords(1, RngStream::kTrain, originals, 24, samples.words);
    for (int lane = 0; lane < kLanes; ++lane) {
      samples.labels[lane] = originals[lane] % 2;
      if (stream == RngStream::kTest && indices[lane] / 100 == 1) samples.words[2][lane] ^= 1 << 23;
    }
  }
};

TEST(MatchRows, FindsTheSameMatchesInOneChunkAndInSeveral) {
  const OverlappingSource source;
  for (const size_t max_chunk_bytes : {kMaxChunkBytes, size_t{1}}) {
    const std::array references = {RowRange{&source, RngStream::kTrain, 700},
                                   RowRange{&source, RngStream::kValidation, 50}};
    const std::vector<RowMatch> matches =
        MatchRows({&source, RngStream::kTest, 300}, references, [] {}, max_chunk_bytes);
    for (uint32_t i = 0; i < matches.size(); ++i) {
      const int expected_count = (i < 200 ? 1 : 0) + (i < 50 ? 1 : 0);
      EXPECT_EQ(matches[i].reference_count, expected_count) << i;
      EXPECT_EQ(matches[i].votes, i % 2 == 1 ? expected_count : -expected_count) << i;
      EXPECT_EQ(matches[i].has_equal_row, i < 100) << i;
      EXPECT_EQ(matches[i].cluster, i < 200 ? i : i - i % 2) << i;
    }
  }
}

TEST(MeasureLabelledSet, DuplicatesWithinTheTestCountOnce) {
  // Four rows, which the network happens to rank perfectly, occur 50 times each. One matches a training row.
  std::vector<float> scores;
  std::vector<uint8_t> labels;
  std::vector<RowMatch> matches;
  for (uint32_t i = 0; i < 200; ++i) {
    scores.push_back(static_cast<float>(i % 4));
    labels.push_back(i % 4 / 2);
    matches.push_back(
        {.cluster = i % 4, .reference_count = i % 4 == 0 ? 1U : 0U, .votes = i % 4 == 0 ? -1 : 0});
  }
  v1::Result result;
  MeasureLabelledSet(scores, labels, matches, 0.001, result);
  EXPECT_EQ(result.overlap().unseen_samples(), 3);
  EXPECT_NEAR(result.overlap().unseen_p_value(), 1.0 / 3, 1e-12);
  EXPECT_NEAR(result.test().p_value(), 1.0 / 6, 1e-12);
  EXPECT_NEAR(result.overlap().lookup_p_value(), 0.5, 1e-12);
}

TEST(MeasureLabelledSet, CollapsedOnlyIfScoresIgnoreRareClass) {
  std::vector<uint8_t> labels(200);
  std::fill_n(labels.begin(), 1, 1);
  std::vector<RowMatch> matches;
  matches.reserve(labels.size());
  for (uint32_t i = 0; i < labels.size(); ++i) matches.push_back({.cluster = i});
  std::vector<float> scores(labels.size(), -6);
  v1::Result result;
  MeasureLabelledSet(scores, labels, matches, 0.001, result);
  EXPECT_TRUE(result.test().collapsed());
  EXPECT_EQ(result.overlap().unseen_baseline(), 0.995);
  scores[0] = -1;
  MeasureLabelledSet(scores, labels, matches, 0.001, result);
  EXPECT_EQ(result.test().tpr(), 0);
  EXPECT_FALSE(result.test().collapsed());
}

}  // namespace
}  // namespace discern
