#include "worker/evaluation/baselines.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <map>
#include <numeric>

#include "common/base/mutex.h"
#include "common/schema/hex.h"
#include "common/stats/inference.h"
#include "hwy/contrib/sort/vqsort.h"
#include "worker/evaluation/classification.h"
#include "worker/evaluation/flips.h"
#include "worker/evaluation/overlap.h"
#include "worker/runtime/watchdog.h"

namespace discern {
namespace {

constexpr uint64_t kMinBaselineSamples = 10'000;
// At this many pairs, the difference table takes about 70 MB.
constexpr uint64_t kMaxBaselinePairs = uint64_t{1} << 23;
// The result lists at most this many biased bits, and this many frequent differences.
constexpr size_t kMaxListedEntries = 5;
// A thread appends its fingerprints to the shared list when it has this many.
constexpr size_t kFingerprintFlushSize = 1 << 14;
// A bit with a smaller z-score would add only noise to the naive Bayes classifier.
constexpr double kMinWeightedBitZScore = 3;
// The significance level of a listed difference, after Bonferroni's correction over all possible differences.
constexpr double kListedDifferenceAlpha = 0.001;

// Generates the samples [begin, end) of `stream` in batches. For each ciphertext pair in a sample, calls
// visit(samples, lane_count, pair_index, first_block, second_block).
template <class Visit>
void ForEachPair(const SampleSource& source, RngStream stream, uint64_t begin, uint64_t end,
                 const Visit& visit) {
  const SampleShape shape = source.shape();
  const size_t block_words = shape.part().words / 2;
  ForEachSampleBatch(
      source, stream, begin, end, [&](const Samples& samples, uint64_t /*position*/, int lane_count) {
        for (int pair_index = 0; pair_index < shape.parts; ++pair_index) {
          const ConstWordBatchSpan pair =
              ConstWordBatchSpan(samples.words).subspan(2 * block_words * pair_index, 2 * block_words);
          visit(samples, lane_count, pair_index, pair.first(block_words), pair.last(block_words));
        }
        ReportProgress();
      });
}

void XorBlocks(ConstWordBatchSpan first, ConstWordBatchSpan second, std::vector<WordBatch>& difference) {
  difference.resize(first.size());
  for (size_t i = 0; i < first.size(); ++i)
    std::ranges::transform(first[i], second[i], difference[i].begin(), std::bit_xor());
}

// Statistics of the output differences of the pairs of class 1.
struct DifferenceCounts {
  uint64_t pair_count() const { return fingerprints.size(); }

  // For each bit of the block, from the left, the number of pairs that differ in it.
  std::vector<uint32_t> flip_counts;
  // The fingerprint of each pair's difference.
  std::vector<uint64_t> fingerprints;
};

// Partitions `fingerprints` at the median, then sorts the two halves in parallel.
void SortFingerprints(std::span<uint64_t> fingerprints) {
  const size_t middle = fingerprints.size() / 2;
  if (middle > 0) hwy::VQSelect(fingerprints.data(), fingerprints.size(), middle, hwy::SortAscending());
  const std::array halves = {fingerprints.first(middle), fingerprints.subspan(middle)};
  at::parallel_for(0, 2, 1, [&](int64_t begin, int64_t end) {
    for (; begin < end; ++begin)
      hwy::VQSort(halves[begin].data(), halves[begin].size(), hwy::SortAscending());
  });
}

// Counts the first `sample_count` training samples. The result's fingerprints are in ascending order.
DifferenceCounts CountDifferences(const SampleSource& source, uint64_t sample_count) {
  const SampleShape pair_shape = source.shape().part();
  const size_t block_bits = pair_shape.bits() / 2;
  DifferenceCounts total = {std::vector<uint32_t>(block_bits), {}};
  // About half of the pairs are of class 1.
  total.fingerprints.reserve(sample_count * source.shape().parts * 51 / 100);
  Mutex total_mutex;
  at::parallel_for(0, static_cast<int64_t>(sample_count), kLanes, [&](int64_t begin, int64_t end) {
    DifferenceCounts local = {std::vector<uint32_t>(block_bits), {}};
    const auto flush_fingerprints = [&] {
      const MutexLock lock(total_mutex);
      total.fingerprints.insert(total.fingerprints.end(), local.fingerprints.begin(),
                                local.fingerprints.end());
      local.fingerprints.clear();
    };
    std::vector<WordBatch> difference;
    const auto count_pairs = [&](const Samples& samples, int lane_count, int /*pair_index*/, auto first,
                                 auto second) {
      WordBatch is_positive = {};
      std::copy_n(samples.labels.begin(), lane_count, is_positive.begin());
      CountFlips(first, second, is_positive, pair_shape.word_bits, local.flip_counts);
      XorBlocks(first, second, difference);
      WordBatch fingerprints = ComputeBatchFingerprints(difference, pair_shape.word_bits);
      // Moves the fingerprints of class 1 to the front, with no branch on the label.
      size_t positive_count = 0;
      for (int lane = 0; lane < lane_count; positive_count += is_positive[lane++])
        fingerprints[positive_count] = fingerprints[lane];
      local.fingerprints.insert(local.fingerprints.end(), fingerprints.begin(),
                                fingerprints.begin() + positive_count);
      if (local.fingerprints.size() >= kFingerprintFlushSize) flush_fingerprints();
    };
    ForEachPair(source, RngStream::kTrain, begin, end, count_pairs);
    flush_fingerprints();
    const MutexLock lock(total_mutex);
    std::ranges::transform(total.flip_counts, local.flip_counts, total.flip_counts.begin(), std::plus());
  });
  SortFingerprints(total.fingerprints);
  return total;
}

// Element [i][v] is the log-odds of class 1 that byte i of a difference, from the left, adds if its value is
// v.
using ByteLogOdds = std::vector<std::array<float, 256>>;

// Fits a naive Bayes classifier, which treats the bits of a difference as independent.
ByteLogOdds ComputeByteLogOdds(const DifferenceCounts& counts) {
  const auto pair_count = static_cast<double>(counts.pair_count());
  ByteLogOdds byte_log_odds(counts.flip_counts.size() / 8);
  for (size_t bit = 0; bit < counts.flip_counts.size(); ++bit) {
    if (ComputeBiasZScore(counts.flip_counts[bit], pair_count) < kMinWeightedBitZScore) continue;
    const double flip_probability = (counts.flip_counts[bit] + 0.5) / (pair_count + 1);
    const std::array<double, 2> bit_log_odds = {std::log(2 * (1 - flip_probability)),
                                                std::log(2 * flip_probability)};
    for (size_t value = 0; value < 256; ++value)
      byte_log_odds[bit / 8][value] += static_cast<float>(bit_log_odds[(value >> (7 - bit % 8)) & 1]);
  }
  return byte_log_odds;
}

// Sets `baselines.biased_bits`, in descending order of z-score.
void ListBiasedBits(const DifferenceCounts& counts, v1::Baselines& baselines) {
  const auto compute_z_score = [&](size_t bit) {
    return ComputeBiasZScore(counts.flip_counts[bit], static_cast<double>(counts.pair_count()));
  };
  std::vector<size_t> bits(counts.flip_counts.size());
  std::iota(bits.begin(), bits.end(), 0);
  std::ranges::stable_sort(bits, std::greater(), compute_z_score);
  for (const size_t bit : std::span(bits).first(kMaxListedEntries)) {
    if (compute_z_score(bit) < kBiasZThreshold) return;
    v1::Baselines::Bit& entry = *baselines.add_biased_bits();
    entry.set_bit(bits.size() - 1 - bit);
    entry.set_probability(ComputeRatio(counts.flip_counts[bit], counts.pair_count()));
  }
}

// A sorted array of fingerprints, with an index by their top bits, which are uniform. Filling a hash set
// would take longer than testing the network does.
class SortedFingerprintSet {
 public:
  explicit SortedFingerprintSet(size_t capacity) : bucket_shift_(std::countl_zero(capacity / 4 + 1)) {
    fingerprints_.reserve(capacity);
  }

  // `fingerprint` must be greater than all that were appended before.
  void Append(uint64_t fingerprint) {
    while (bucket_offsets_.size() <= fingerprint >> bucket_shift_)
      bucket_offsets_.push_back(fingerprints_.size());
    fingerprints_.push_back(fingerprint);
  }

  // Sets `is_member[lane]` if the set contains `queries[lane]`, and otherwise leaves it unchanged.
  void MarkMembers(const WordBatch& queries, std::array<bool, kLanes>& is_member) const {
    // All buckets are prefetched before any is searched, so that the cache misses overlap.
    std::array<const uint64_t*, kLanes> bucket_begins;
    for (int lane = 0; lane < kLanes; ++lane) {
      const size_t bucket = queries[lane] >> bucket_shift_;
      bucket_begins[lane] = fingerprints_.data() + (bucket < bucket_offsets_.size() ? bucket_offsets_[bucket]
                                                                                    : fingerprints_.size());
      __builtin_prefetch(bucket_begins[lane]);
    }
    const uint64_t* end = fingerprints_.data() + fingerprints_.size();
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint64_t* found = std::find_if(
          bucket_begins[lane], end, [&](uint64_t fingerprint) { return fingerprint >= queries[lane]; });
      is_member[lane] = is_member[lane] || (found != end && *found == queries[lane]);
    }
  }

 private:
  int bucket_shift_;
  std::vector<uint64_t> fingerprints_;
  // For each bucket, the index in `fingerprints_` at which it begins.
  std::vector<uint32_t> bucket_offsets_;
};

// Maps a number of occurrences to a fingerprint, with the most frequent first.
using FingerprintsByCount = std::multimap<uint64_t, uint64_t, std::greater<>>;

struct DifferenceTable {
  // The differences that class 1 had more often than uniform differences are expected to occur.
  SortedFingerprintSet frequent;
  // Up to kMaxListedEntries of the most frequent, if their counts are significant.
  FingerprintsByCount most_frequent;
};

DifferenceTable BuildDifferenceTable(const DifferenceCounts& counts) {
  const int block_bits = static_cast<int>(counts.flip_counts.size());
  const uint64_t pair_count = counts.pair_count();
  const double uniform_probability = std::ldexp(1.0, -std::min(block_bits, 64));
  SortedFingerprintSet frequent(pair_count);
  FingerprintsByCount most_frequent = {{1, 0}};
  for (auto run = counts.fingerprints.begin(), run_end = run; run != counts.fingerprints.end();
       run = run_end) {
    run_end = std::find_if(run, counts.fingerprints.end(),
                           [&](uint64_t fingerprint) { return fingerprint != *run; });
    const uint64_t count = run_end - run;
    if (static_cast<double>(count) > uniform_probability * static_cast<double>(pair_count))
      frequent.Append(*run);
    if (count > 1 && (most_frequent.size() < kMaxListedEntries || count > most_frequent.rbegin()->first))
      most_frequent.emplace(count, *run);
    if (most_frequent.size() > kMaxListedEntries) most_frequent.erase(std::prev(most_frequent.end()));
  }
  std::erase_if(most_frequent, [&](const auto& entry) {
    return ComputeBinomialPValue(entry.first, pair_count, uniform_probability) >
           kListedDifferenceAlpha * uniform_probability;
  });
  return {std::move(frequent), std::move(most_frequent)};
}

// Sets `baselines.frequent_differences`. A fingerprint cannot be inverted, so this generates the training
// samples again until each of `most_frequent` has occurred. That is quick, because they are frequent.
void ListFrequentDifferences(const SampleSource& source, const FingerprintsByCount& most_frequent,
                             uint64_t pair_count, v1::Baselines& baselines) {
  std::map<uint64_t, std::string> hex_by_fingerprint;
  std::vector<WordBatch> difference;
  const int word_bits = source.shape().word_bits;
  const auto find_differences = [&](const Samples& /*samples*/, int /*lane_count*/, int /*pair_index*/,
                                    auto first, auto second) {
    XorBlocks(first, second, difference);
    const WordBatch fingerprints = ComputeBatchFingerprints(difference, word_bits);
    for (const auto& [count, fingerprint] : most_frequent) {
      const size_t lane = std::ranges::find(fingerprints, fingerprint) - fingerprints.begin();
      if (lane == kLanes || hex_by_fingerprint.contains(fingerprint)) continue;
      Words words;
      for (const WordBatch& word : difference) words.push_back(word[lane]);
      hex_by_fingerprint[fingerprint] = FormatHex(words, word_bits);
    }
  };
  for (uint64_t begin = 0; hex_by_fingerprint.size() < most_frequent.size(); begin += kMinBaselineSamples)
    ForEachPair(source, RngStream::kTrain, begin, begin + kMinBaselineSamples, find_differences);
  for (const auto& [count, fingerprint] : most_frequent) {
    v1::Baselines::Difference& entry = *baselines.add_frequent_differences();
    entry.set_difference(hex_by_fingerprint.at(fingerprint));
    entry.set_probability(ComputeRatio(count, pair_count));
  }
}

// Sets `baselines.bit_bias` and `baselines.difference_table`. For a sample of several pairs, the first
// classifier sums their log-odds, and the second predicts class 1 if any of them is in
// `frequent_differences`.
void TestBaselines(const SampleSource& source, uint32_t test_samples, const ByteLogOdds& byte_log_odds,
                   const SortedFingerprintSet& frequent_differences, v1::Baselines& baselines) {
  const SampleShape shape = source.shape();
  std::atomic<uint64_t> bias_correct_count = 0;
  std::atomic<uint64_t> table_correct_count = 0;
  at::parallel_for(0, test_samples, kLanes, [&](int64_t begin, int64_t end) {
    std::vector<WordBatch> difference;
    std::array<float, kLanes> log_odds;
    std::array<bool, kLanes> is_in_table;
    const auto classify_pairs = [&](const Samples& samples, int lane_count, int pair_index, auto first,
                                    auto second) {
      if (pair_index == 0) {
        log_odds = {};
        is_in_table = {};
      }
      XorBlocks(first, second, difference);
      for (size_t bit = 0; bit < 8 * byte_log_odds.size(); bit += 8) {
        const WordBatch& word = difference[bit / shape.word_bits];
        const size_t shift = shape.word_bits - 8 - bit % shape.word_bits;
        for (int lane = 0; lane < kLanes; ++lane)
          log_odds[lane] += byte_log_odds[bit / 8][(word[lane] >> shift) & 0xff];
      }
      frequent_differences.MarkMembers(ComputeBatchFingerprints(difference, shape.word_bits), is_in_table);
      if (pair_index + 1 < shape.parts) return;
      uint64_t bias_batch_count = 0;
      uint64_t table_batch_count = 0;
      for (int lane = 0; lane < lane_count; ++lane) {
        const bool is_positive = samples.labels[lane] == 1;
        bias_batch_count += IsPredictedPositive(log_odds[lane]) == is_positive ? 1 : 0;
        table_batch_count += is_in_table[lane] == is_positive ? 1 : 0;
      }
      bias_correct_count += bias_batch_count;
      table_correct_count += table_batch_count;
    };
    ForEachPair(source, RngStream::kTest, begin, end, classify_pairs);
  });
  *baselines.mutable_bit_bias() = MeasureAccuracy(bias_correct_count, test_samples);
  *baselines.mutable_difference_table() = MeasureAccuracy(table_correct_count, test_samples);
}

}  // namespace

v1::Baselines MeasureBaselines(const SampleSource& source, uint64_t training_samples, uint32_t test_samples) {
  v1::Baselines baselines;
  baselines.set_samples(std::clamp(std::max(training_samples, uint64_t{10} * test_samples),
                                   kMinBaselineSamples, kMaxBaselinePairs / source.shape().parts));
  const DifferenceCounts counts = CountDifferences(source, baselines.samples());
  ListBiasedBits(counts, baselines);
  const DifferenceTable table = BuildDifferenceTable(counts);
  ListFrequentDifferences(source, table.most_frequent, counts.pair_count(), baselines);
  TestBaselines(source, test_samples, ComputeByteLogOdds(counts), table.frequent, baselines);
  return baselines;
}

}  // namespace discern
