// While a source is stuck on a value of `period` bits, each bit equals the one `period` before it. In a good
// source, m consecutive units match with probability at most (number of units) x (values of a unit)^-m. A
// unit is a symbol if the period is one symbol, and otherwise a bit, so a run may begin at any bit.

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/str_format.h"
#include "common/base/text.h"
#include "common/kinds/prediction/samples.h"
#include "worker/kinds/prediction/stream_scanner.h"
#include "worker/kinds/prediction/stream_tests/stream_test.h"

namespace discern {
namespace {

// All periods are scanned in one chunk of this many words while it is in the cache.
constexpr uint64_t kRunChunkWords = 1 << 12;
// A block of this many words is first checked by a loop with no branches, which the compiler vectorizes.
constexpr uint64_t kRunBlockWords = 32;

// Finds the longest run in which each bit equals the one `period` bits before it.
class LongestRunFinder {
 public:
  LongestRunFinder(const WordView& symbols, uint64_t symbol_count, int period)
      : symbol_bits_(symbols.bits()),
        bit_count_(symbol_count * symbol_bits_),
        period_(period),
        unit_bits_(period == symbols.bits() ? period : 1),
        unit_values_(period == symbols.bits() ? symbols.value_count() : 2),
        scanned_end_(period) {}

  // Measures the runs that cover an entire aligned lane of the packed words in `word_range`. A run of 2 x
  // lane - 1 bits does, and the lane is narrow enough that a shorter run is not significant.
  void ScanWords(StreamScanner& scanner, IndexRange word_range) {
    const int lane_bits = bit_count_ < uint64_t{1} << 22 ? 8 : 16;
    const uint64_t lane_ones = UINT64_MAX / MakeLowBitMask(lane_bits);
    const uint64_t lane_tops = lane_ones << (lane_bits - 1);
    const uint64_t* const words = scanner.words();
    const int period = period_;
    // Sets the top bit of each lane that equals the bits a period before. A borrow may also mark another
    // lane, which costs only a comparison.
    const auto mark_lanes = [=](uint64_t previous, uint64_t word) {
      const uint64_t difference = word ^ (previous << (64 - period) | word >> 1 >> (period - 1));
      return (difference - lane_ones) & ~difference & lane_tops;
    };
    for (uint64_t first = word_range.begin; first < word_range.end; first += kRunBlockWords) {
      const uint64_t end = std::min(first + kRunBlockWords, word_range.end);
      if (64 * end <= scanned_end_) continue;
      if (first > 0 && end - first == kRunBlockWords) {
        const uint64_t* const block = words + first - 1;
        uint64_t any_lanes = 0;
        for (size_t i = 0; i < kRunBlockWords; ++i) any_lanes |= mark_lanes(block[i], block[i + 1]);
        if (any_lanes == 0) continue;
      }
      for (uint64_t index = first; index < end; ++index) {
        for (uint64_t lanes = mark_lanes(index == 0 ? 0 : words[index - 1], words[index]); lanes != 0;) {
          const int offset = std::countl_zero(lanes);
          lanes ^= uint64_t{1} << (63 - offset);
          MeasureRun(scanner, 64 * index + offset + lane_bits - 1);
        }
      }
    }
  }

  double GetLogPValue() const {
    return std::log(static_cast<double>(bit_count_) / unit_bits_) -
           static_cast<double>(longest_.size()) * std::log(unit_values_);
  }

  std::string DescribeRun(const uint64_t* words) const {
    if (longest_.size() == 0) return "no long run was found";
    const uint64_t first_bit = longest_.begin * unit_bits_ - period_;
    const std::string start = FormatWithSeparators(first_bit / symbol_bits_);
    if (period_ == symbol_bits_) {
      return absl::StrFormat("the value %d occurs %s in a row from index %s",
                             ReadBits(words, first_bit, period_), FormatCount(longest_.size() + 1, "time"),
                             start);
    }
    // Bits before the run may match by chance, which would rotate the pattern.
    const uint64_t pattern = ReadBits(words, period_ == 1 ? first_bit : (first_bit + 7) / 8 * 8, period_);
    return absl::StrFormat("the %d-bit pattern 0x%0*x repeats for %s from index %s", period_,
                           (period_ + 3) / 4, pattern, FormatCount(longest_.size() + period_, "bit"), start);
  }

 private:
  void MeasureRun(StreamScanner& scanner, uint64_t position) {
    if (position < scanned_end_ || position >= bit_count_) return;
    const IndexRange match = scanner.ExtendMatch(position, period_, {scanned_end_, bit_count_});
    scanned_end_ = match.end;
    const IndexRange units = {(match.begin + unit_bits_ - 1) / unit_bits_, match.end / unit_bits_};
    if (units.end > units.begin + longest_.size()) longest_ = units;
  }

  int symbol_bits_;
  uint64_t bit_count_;
  int period_;
  int unit_bits_;
  double unit_values_;
  // Every run before this bit has been measured.
  uint64_t scanned_end_;
  // The longest run so far, as a range of units that each equal the unit one period before.
  IndexRange longest_ = {0, 0};
};

// Returns the periods to test, in bits.
std::vector<int> ListRunPeriods(SymbolSize size) {
  if (CountSymbolsPerWidestWord(size) > 1) return {1, 8, 16, 24, 32, 64};
  // The bits of a symbol with a range are not uniform.
  if (size.range != 0) return {size.bits};
  return {size.bits, 1};
}

}  // namespace

// A long run is also a repeated block, so this test reads the whole stream and not `input.segments`. Copies
// cannot make a run longer, and so need no correction.
std::optional<StreamTestOutcome> TestLongestRun(const StreamTestInput& input) {
  std::vector<LongestRunFinder> finders;
  for (const int period : ListRunPeriods(input.stream.size()))
    finders.emplace_back(input.views.front(), input.stream.count(), period);
  StreamScanner scanner(input.stream);
  const uint64_t word_count = input.stream.words(input.stream.count()).size() - 1;
  for (uint64_t first = 0; first < word_count; first += kRunChunkWords) {
    for (LongestRunFinder& finder : finders)
      finder.ScanWords(scanner, {first, std::min(first + kRunChunkWords, word_count)});
    scanner.RecordRead(kRunChunkWords * sizeof(uint64_t));
  }
  const LongestRunFinder& best = *std::ranges::min_element(finders, {}, &LongestRunFinder::GetLogPValue);
  return StreamTestOutcome{std::exp(best.GetLogPValue()) * static_cast<double>(finders.size()),
                           best.DescribeRun(scanner.words())};
}

}  // namespace discern
