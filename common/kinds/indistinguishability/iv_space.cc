#include "common/kinds/indistinguishability/iv_space.h"

#include <algorithm>
#include <bit>

#include "common/ciphers/word.h"

namespace discern {

uint64_t IvSpace::GetWordMask(int bits, int index_from_right) const {
  return MakeLowBitMask(std::clamp(bits - index_from_right * word_bits_, 0, word_bits_));
}

Wires IvSpace::MakeCounterBlock(RngStream stream, Wire counter) const {
  Wires block(block_words_);
  for (int i = 0; i < block_words_; ++i)
    block[block_words_ - 1 - i] =
        (counter >> std::min(i * word_bits_, 63)) & GetWordMask(std::min(iv_bits_ - 2, 63), i);
  for (int bit = 0; bit < 2; ++bit) {
    const int position = iv_bits_ - 2 + bit;
    Wire& word = block[block_words_ - 1 - position / word_bits_];
    word = word | (((static_cast<uint64_t>(stream) >> bit) & 1) << (position % word_bits_));
  }
  return block;
}

std::optional<int> IvSpace::GetValueBitWidth(const Words& block) const {
  if (MakeIv(block) != block) return std::nullopt;
  for (int i = iv_bits_ <= word_bits_ ? block_words_ - 1 : 0; i < block_words_; ++i) {
    if (block[i] != 0) return (block_words_ - 1 - i) * word_bits_ + std::bit_width(block[i]);
  }
  return 0;
}

}  // namespace discern
