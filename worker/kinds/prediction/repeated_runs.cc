// The anchor of an interval is the position whose window has the minimum hash: a minimizer (Roberts et al.,
// "Reducing storage requirements for biological sequence comparison", 2004), but over disjoint intervals. It
// depends on the content, so two copies of a block share anchors at any distance.

#include "worker/kinds/prediction/repeated_runs.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "common/ciphers/random.h"
#include "worker/kinds/prediction/stream_scanner.h"

namespace discern {
namespace {

// A uniform source has a block that counts with probability below 2^-kSignificanceBits.
constexpr double kSignificanceBits = 40;
// A block of this many bits counts however low the entropy estimate is.
constexpr double kMaxThresholdBits = 4096;
constexpr uint64_t kEntropySampleSize = 1 << 20;
// The table slots of this many anchors are prefetched together, since nearly every lookup misses the cache.
constexpr size_t kAnchorBatchSize = 32;
// A random read of a mapped file makes this much resident (Linux's fault_around_bytes).
constexpr uint64_t kFaultAroundBytes = 1 << 16;

// Estimates the min-entropy of a word, from each of its bytes given that byte of the word before. A longer
// context would mistake a repeat for low entropy.
double EstimateEntropy(const WordView& view, uint64_t word_count) {
  const uint64_t count = std::min(word_count, kEntropySampleSize);
  // If the table had more entries than there are words, each context would appear to have only one outcome.
  const int context_bits = count >= kEntropySampleSize / 2 ? 8 : 2;
  double entropy = 0;
  for (int low = 0; low < view.bits(); low += 8) {
    const int width = std::min(8, view.bits() - low);
    std::vector<std::array<uint32_t, 256>> counts(size_t{1} << context_bits);
    for (uint64_t i = 1; i < count; ++i)
      ++counts[((view[i - 1] >> low) & MakeLowBitMask(width)) >> std::max(width - context_bits, 0)]
              [(view[i] >> low) & MakeLowBitMask(width)];
    double correct_count = 0;
    for (const auto& next : counts) correct_count += std::ranges::max(next);
    entropy -= std::log2(correct_count / static_cast<double>(count - 1));
  }
  // The bytes of a word with a range are dependent, so their sum can exceed the word's entropy.
  return std::min(entropy, std::log2(view.value_count()));
}

// Maps fingerprints to the first position that had them. A slot packs a position and a tag from the
// fingerprint, so a result may be a collision, and the caller must compare the content.
class AnchorTable {
 public:
  explicit AnchorTable(uint64_t capacity) : slots_(capacity + capacity / 2 + 1) {}

  void Prefetch(uint64_t fingerprint) const { __builtin_prefetch(&slots_[GetSlotIndex(fingerprint)]); }

  // Inserts `position` and returns nullopt, unless an earlier position has the fingerprint's tag.
  std::optional<uint64_t> FindOrInsert(uint64_t fingerprint, uint64_t position) {
    const uint64_t tag = fingerprint << kPositionBits;
    for (uint64_t index = GetSlotIndex(fingerprint);; ++index) {
      if (index == slots_.size()) index = 0;
      uint64_t& slot = slots_[index];
      if (slot == 0) {
        slot = tag | (position + 1);
        return std::nullopt;
      }
      if ((slot ^ tag) >> kPositionBits == 0) return (slot ^ tag) - 1;
    }
  }

 private:
  static constexpr int kPositionBits = std::bit_width(uint64_t{8} * kMaxDataBytes);

  uint64_t GetSlotIndex(uint64_t fingerprint) const { return (fingerprint >> 32) * slots_.size() >> 32; }

  std::vector<uint64_t> slots_;
};

class RepeatedRunFinder {
 public:
  explicit RepeatedRunFinder(const SymbolStream& stream)
      : scanner_(stream),
        symbol_count_(stream.count()),
        bits_(stream.size().bits),
        log_pair_count_(2 * std::log2(static_cast<double>(symbol_count_))) {
    const double threshold = log_pair_count_ + kSignificanceBits;
    entropy_ = std::max(EstimateEntropy(WordView(stream, stream.size().bits, true), symbol_count_),
                        threshold / kMaxThresholdBits * static_cast<double>(bits_));
    repeats_.min_length = static_cast<uint64_t>(std::ceil(threshold / entropy_));
  }

  // Looks up each interval's anchor among the earlier anchors, and extends each match to a copy.
  RepeatedRuns Find(uint64_t max_anchors) && {
    if (symbol_count_ <= repeats_.min_length) return std::move(repeats_);
    const uint64_t position_count = symbol_count_ - repeats_.min_length + 1;
    // Anchors that are much closer than `min_length` would cost time and find little more.
    const uint64_t interval =
        std::max(position_count / max_anchors + 1, std::bit_floor(repeats_.min_length / 8));
    AnchorTable table(position_count / interval + 1);
    std::vector<std::pair<uint64_t, uint64_t>> batch;
    for (uint64_t begin = 0; begin < position_count; begin = std::max(begin, GetCopiesEnd())) {
      for (batch.clear(); batch.size() < kAnchorBatchSize && begin < position_count; begin += interval) {
        const uint64_t anchor = SelectAnchor({begin, std::min(begin + interval, position_count)});
        table.Prefetch(batch.emplace_back(anchor, ComputeFingerprint(anchor)).second);
        scanner_.RecordRead(interval * bits_ / 8 + 1);
      }
      for (const auto& [anchor, fingerprint] : batch) {
        if (anchor < GetCopiesEnd()) continue;
        if (const std::optional<uint64_t> earlier = table.FindOrInsert(fingerprint, anchor))
          RecordCopy(anchor, anchor - *earlier);
      }
    }
    repeats_.p_value =
        std::exp2(std::min(0.0, log_pair_count_ - entropy_ * static_cast<double>(repeats_.longest.size())));
    return std::move(repeats_);
  }

 private:
  uint64_t GetCopiesEnd() const { return repeats_.copies.empty() ? 0 : repeats_.copies.back().end; }

  // Returns the position in `interval` whose window has the minimum hash.
  uint64_t SelectAnchor(IndexRange interval) const {
    const uint64_t* const words = scanner_.words();
    const auto window_bits = static_cast<int>(std::min<uint64_t>(64, repeats_.min_length * bits_));
    uint64_t anchor = interval.end;
    uint64_t min_hash = UINT64_MAX;
    const auto compare_position = [&](uint64_t position) {
      // The complement keeps an all-zero window from always having the minimum hash.
      const uint64_t hash = ~ReadBits(words, position * bits_, window_bits) * 0x9e3779b97f4a7c15;
      anchor = hash <= min_hash ? position : anchor;
      min_hash = std::min(hash, min_hash);
    };
    // Hashing every position of packed bits or bytes is slow. So positions that start with the bits 00101
    // rank first, and 64 bits are searched for those at once. In a long interval, the rarer 0010111 gives
    // enough candidates.
    if ((bits_ == 1 || bits_ == 8) && interval.size() >= 64) {
      const uint64_t symbol_starts = bits_ == 1 ? UINT64_MAX : 0x8080808080808080;
      const int log_bits = std::countr_zero(bits_);
      const uint64_t short_pattern = interval.size() < 512 ? UINT64_MAX : 0;
      for (uint64_t first = interval.begin * bits_, end = interval.end * bits_; first < end; first += 64) {
        const uint64_t high = ReadBits(words, first, 64);
        const uint64_t low = ReadBits(words, first + 8, 64) << 56;
        const auto shift = [&](int count) { return high << count | low >> (64 - count); };
        uint64_t matches = symbol_starts & ~high & ~shift(1) & shift(2) & ~shift(3) & shift(4) &
                           ((shift(5) & shift(6)) | short_pattern);
        if (end - first < 64) matches &= ~(UINT64_MAX >> (end - first));
        for (; matches != 0; matches &= matches - 1)
          compare_position((first + 63 - std::countr_zero(matches)) >> log_bits);
      }
      if (anchor != interval.end) return anchor;
    }
    for (uint64_t position = interval.begin; position < interval.end; ++position) compare_position(position);
    return anchor;
  }

  // Hashes the `min_length` symbols from `position` on.
  uint64_t ComputeFingerprint(uint64_t position) const {
    uint64_t fingerprint = 0;
    const uint64_t end = (position + repeats_.min_length) * bits_;
    for (uint64_t bit = position * bits_; bit < end; bit += 64) {
      const auto count = static_cast<int>(std::min<uint64_t>(64, end - bit));
      fingerprint = Mix64(fingerprint ^ ReadBits(scanner_.words(), bit, count)) + 1;
    }
    return fingerprint;
  }

  // Like StreamScanner::ExtendMatch, but the arguments and the result are in symbols.
  IndexRange ExtendMatch(uint64_t position, uint64_t distance, IndexRange limits) {
    const IndexRange match =
        scanner_.ExtendMatch(position * bits_, distance * bits_, {limits.begin * bits_, limits.end * bits_});
    return {(match.begin + bits_ - 1) / bits_, match.end / bits_};
  }

  // Returns the minimal period of the symbols from `begin` on, which must contain two full cycles of
  // `period`.
  uint64_t FindMinimalPeriod(uint64_t begin, uint64_t period) {
    for (uint64_t factor = 2, unfactored = period; unfactored > 1; ++factor) {
      if (factor * factor > unfactored) factor = unfactored;
      for (; unfactored % factor == 0; unfactored /= factor) {
        const uint64_t divisor = period / factor;
        const IndexRange cycle = {begin + divisor, begin + divisor + period};
        if (ExtendMatch(cycle.begin, divisor, cycle).end == cycle.end) period = divisor;
      }
    }
    return period;
  }

  // Extends the match between `anchor` and the position `distance` before it. Records it as a copy if it
  // covers `min_length` symbols from `anchor`, which rules out a hash collision.
  void RecordCopy(uint64_t anchor, uint64_t distance) {
    scanner_.RecordRead(kFaultAroundBytes);
    IndexRange copy = ExtendMatch(anchor, distance, {std::max(distance, GetCopiesEnd()), symbol_count_});
    if (copy.end < anchor + repeats_.min_length) return;
    // In a periodic range, the two anchors may be several periods apart.
    if (copy.size() >= distance) {
      const uint64_t original = copy.begin - distance;
      distance = FindMinimalPeriod(original, distance);
      copy.begin = std::max(original + distance, GetCopiesEnd());
    }
    repeats_.copies.push_back(copy);
    if (copy.size() <= repeats_.longest.size()) return;
    repeats_.longest = copy;
    repeats_.distance = distance;
  }

  StreamScanner scanner_;
  const uint64_t symbol_count_;
  const uint64_t bits_;
  // log2 of an upper bound on the number of pairs of positions.
  const double log_pair_count_;
  // The estimated min-entropy of one symbol, in bits.
  double entropy_;
  RepeatedRuns repeats_;
};

}  // namespace

bool RepeatedRuns::IsSeen(uint64_t position) const {
  const auto copy = std::ranges::lower_bound(copies, position, {}, &IndexRange::end);
  return copy != copies.end() && position >= copy->begin + min_length;
}

std::vector<IndexRange> RepeatedRuns::ListUnrepeatedSegments(uint64_t symbol_count) const {
  std::vector<IndexRange> segments;
  uint64_t begin = 0;
  for (const IndexRange& copy : copies) {
    if (begin < copy.begin) segments.push_back({begin, copy.begin});
    begin = copy.end;
  }
  if (begin < symbol_count) segments.push_back({begin, symbol_count});
  return segments;
}

RepeatedRuns FindRepeatedRuns(const SymbolStream& stream, uint64_t max_anchors) {
  return RepeatedRunFinder(stream).Find(max_anchors);
}

}  // namespace discern
