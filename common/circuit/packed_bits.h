// The packed format of v1::Upload: values of any bit width, concatenated in 64-bit words, most significant
// bit first, and followed by one padding word of zeros.
#pragma once

#include <cstdint>
#include <vector>

#include "common/ciphers/word.h"

namespace discern {

// Returns the number of words for `bits` bits, including the padding word. ReadBits always loads two words.
constexpr uint64_t GetPackedWordCount(uint64_t bits) { return (bits + 63) / 64 + 1; }

// Returns `bit_count` bits, 1 to 64, starting at bit `first_bit` of `words`.
DISCERN_INLINE uint64_t ReadBits(const uint64_t* words, uint64_t first_bit, int bit_count) {
  const uint64_t* pair = words + first_bit / 64;
  const uint64_t bit_offset = first_bit % 64;
  // Shifting pair[1] in two steps avoids an undefined shift by 64 when `bit_offset` is 0.
  return (pair[0] << bit_offset | pair[1] >> 1 >> (63 - bit_offset)) >> (64 - bit_count);
}

// Builds the packed format incrementally.
class BitPacker {
 public:
  // `bit_count` must be 1 to 64, and `value` must fit in that many bits.
  void Append(uint64_t value, int bit_count) {
    if (bit_count < free_bits_) {
      free_bits_ -= bit_count;
      partial_word_ |= value << free_bits_;
      return;
    }
    const int overflow_bits = bit_count - free_bits_;
    words_.push_back(partial_word_ | value >> overflow_bits);
    free_bits_ = 64 - overflow_bits;
    partial_word_ = value << 1 << (free_bits_ - 1);
  }

  // Appends the last partial word, if any, and the padding word.
  void Finish() {
    if (free_bits_ < 64) words_.push_back(partial_word_);
    words_.push_back(0);
  }

  // The completed words. The caller may remove them at any time, to stream the output.
  std::vector<uint64_t>& words() { return words_; }

 private:
  std::vector<uint64_t> words_;
  uint64_t partial_word_ = 0;
  int free_bits_ = 64;
};

}  // namespace discern
