#include "worker/evaluation/flips.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "worker/evaluation/flips.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace discern::HWY_NAMESPACE {

// Packs the differences of several words into 64 bits. For each bit offset within a byte, one 64-bit sum over
// the lanes then counts that offset in all 8 bytes at once.
void CountFlipsOnTarget(ConstWordBatchSpan first, ConstWordBatchSpan second, const WordBatch& is_counted,
                        int word_bits, std::span<uint32_t> flip_counts) {
  static_assert(kLanes < 256, "each count over the lanes must fit in one byte");
  const size_t words_per_pack = 64 / word_bits;
  for (size_t first_word = 0; first_word < first.size(); first_word += words_per_pack) {
    const size_t word_count = std::min(words_per_pack, first.size() - first_word);
    WordBatch packed_differences = {};
    for (size_t i = 0; i < word_count; ++i) {
      for (int lane = 0; lane < kLanes; ++lane)
        packed_differences[lane] |=
            ((first[first_word + i][lane] ^ second[first_word + i][lane]) & (0 - is_counted[lane]))
            << (word_count - 1 - i) * word_bits;
    }
    const size_t last_bit = (first_word + word_count) * word_bits - 1;
    for (size_t offset = 0; offset < 8; ++offset) {
      uint64_t byte_counters = 0;
      for (const uint64_t bits : packed_differences) byte_counters += (bits >> offset) & 0x0101010101010101;
      for (size_t bit = offset; bit < word_count * word_bits; bit += 8, byte_counters >>= 8)
        flip_counts[last_bit - bit] += byte_counters & 0xff;
    }
  }
}

}  // namespace discern::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace discern {

HWY_EXPORT(CountFlipsOnTarget);

void CountFlips(ConstWordBatchSpan first, ConstWordBatchSpan second, const WordBatch& is_counted,
                int word_bits, std::span<uint32_t> flip_counts) {
  HWY_DYNAMIC_DISPATCH(CountFlipsOnTarget)(first, second, is_counted, word_bits, flip_counts);
}

}  // namespace discern
#endif
