// Wide words have too many values for a histogram. A sorted sample gives candidates, and one pass counts
// those in the whole stream. The p-value is a union bound over all values, so it holds however the candidates
// were chosen.

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "common/base/text.h"
#include "common/kinds/prediction/summary.h"
#include "common/stats/inference.h"
#include "hwy/contrib/sort/vqsort.h"
#include "worker/kinds/prediction/stream_tests/stream_test.h"
#include "worker/kinds/prediction/stream_tests/word_reader.h"

namespace discern {
namespace {

// The sample is this many evenly spaced chunks: 2^22 words, or all of a shorter stream.
constexpr uint64_t kSampledChunkCount = (1 << 22) / WordReader::kChunkWords;
constexpr size_t kMaxFrequentWordCandidates = 1 << 12;
// The filter has 2^18 bits, which fit in the L1 cache and reject 98% of other words.
constexpr int kCandidateFilterIndexBits = 18;
// An occurrence counts only this many words after the last one that did. Closer ones show dependence, not
// frequency.
constexpr uint64_t kMinOccurrenceGap = 16;

struct ValueCount {
  uint64_t count;
  uint64_t value;

  auto operator<=>(const ValueCount&) const = default;
};

// Returns the values that recur most often in a sample of the reader's words.
std::vector<uint64_t> ListFrequentWordCandidates(WordReader reader, const WordView& view) {
  std::vector<uint64_t> sample;
  sample.reserve(std::min(reader.word_count(), kSampledChunkCount * WordReader::kChunkWords));
  for (uint64_t chunk = 0; chunk < kSampledChunkCount; ++chunk) {
    const uint64_t spacing = reader.GetBatchSize(chunk, kSampledChunkCount);
    const uint64_t count = std::min(spacing, WordReader::kChunkWords);
    reader.ReadWords(count, [&](std::span<const uint64_t> words) {
      sample.insert(sample.end(), words.begin(), words.end());
    });
    reader.SkipWords(spacing - count);
  }
  hwy::VQSort(sample.data(), sample.size(), hwy::SortAscending());
  std::vector<ValueCount> recurring;
  for (size_t begin = 0, end = 0; begin < sample.size(); begin = end) {
    while (end < sample.size() && sample[end] == sample[begin]) ++end;
    if (end - begin > 1) recurring.push_back({end - begin, sample[begin]});
  }
  const auto kept_end =
      recurring.begin() + static_cast<ptrdiff_t>(std::min(recurring.size(), kMaxFrequentWordCandidates));
  std::ranges::nth_element(recurring, kept_end, std::greater());
  // Failing hardware and unchecked error codes produce these two values, perhaps too rarely to recur in the
  // sample.
  std::vector<uint64_t> candidates = {0, view.max_value()};
  for (auto entry = recurring.begin(); entry != kept_end; ++entry) candidates.push_back(entry->value);
  return candidates;
}

// Counts `candidates` in all of the reader's words, and returns the most frequent.
ValueCount FindMostFrequentWord(WordReader reader, std::span<const uint64_t> candidates) {
  struct Occurrences {
    uint64_t count = 0;
    uint64_t min_next_index = 0;
  };
  const auto hash_word = [](uint64_t word) {
    return word * 0x9e3779b97f4a7c15 >> (64 - kCandidateFilterIndexBits);
  };
  absl::flat_hash_map<uint64_t, Occurrences> occurrences;
  std::vector<uint64_t> filter((size_t{1} << kCandidateFilterIndexBits) / 64);
  for (const uint64_t candidate : candidates) {
    occurrences.try_emplace(candidate);
    filter[hash_word(candidate) / 64] |= uint64_t{1} << hash_word(candidate) % 64;
  }
  ValueCount most_frequent = {0, 0};
  uint64_t first_index = 0;
  reader.ReadWords(reader.word_count(), [&](std::span<const uint64_t> words) {
    for (size_t offset = 0; offset < words.size(); ++offset) {
      const uint64_t hash = hash_word(words[offset]);
      if (((filter[hash / 64] >> hash % 64) & 1) == 0) [[likely]]
        continue;
      const auto entry = occurrences.find(words[offset]);
      if (entry == occurrences.end() || first_index + offset < entry->second.min_next_index) continue;
      entry->second.min_next_index = first_index + offset + kMinOccurrenceGap;
      most_frequent = std::max(most_frequent, {++entry->second.count, words[offset]});
    }
    first_index += words.size();
  });
  return most_frequent;
}

}  // namespace

std::optional<StreamTestOutcome> TestFrequentWord(const StreamTestInput& input) {
  StreamTestOutcome outcome = {HUGE_VAL, "no recurring value was found"};
  int view_count = 0;
  for (const WordView& view : input.views) {
    const WordReader reader(input.stream, view, input.segments);
    const uint64_t word_count = reader.word_count();
    if (HasFullHistogram(view, word_count)) continue;
    ++view_count;
    const auto [count, value] = FindMostFrequentWord(reader, ListFrequentWordCandidates(reader, view));
    const double p_value =
        ComputeBinomialPValue(count, word_count, 1 / view.value_count()) * view.value_count();
    if (count < 2 || p_value >= outcome.p_value) continue;
    outcome.p_value = p_value;
    outcome.detail = absl::StrFormat(
        "the value %s occurs at least %s in %s, where %.2g are expected",
        view.has_full_range() ? absl::StrFormat("0x%0*x", (view.bits() + 3) / 4, value) : absl::StrCat(value),
        FormatCount(count, "time"), FormatWordCount(word_count, view.bits()),
        static_cast<double>(word_count) / view.value_count());
  }
  if (view_count == 0) return std::nullopt;
  outcome.p_value *= view_count;
  return outcome;
}

}  // namespace discern
