#pragma once

#include <optional>

#include "common/circuit/circuit.h"

namespace discern {

// The set of IVs that have `bits` variable bits. A value that fits in a word is repeated in the low bits of
// every word, and a longer value occupies the low bits of the block.
class IvSpace {
 public:
  IvSpace(const Cipher& cipher, int bits)
      : word_bits_(cipher.word_bits), block_words_(cipher.block_words), iv_bits_(bits) {}

  // Returns the IV whose value is the low bits of `block`. `W` is Wire or uint64_t.
  template <class W>
  std::vector<W> MakeIv(std::vector<W> block) const {
    for (int i = 0; i < block_words_; ++i)
      block[block_words_ - 1 - i] = block[block_words_ - 1 - i] & GetWordMask(iv_bits_, i);
    return iv_bits_ <= word_bits_ ? std::vector<W>(block_words_, block.back()) : block;
  }

  // Returns `counter` as a block for MakeIv. The top two bits of the value are the number of `stream`, so the
  // streams' IVs are disjoint: a counter wraps around within its stream's quarter of the values.
  Wires MakeCounterBlock(RngStream stream, Wire counter) const;

  // Returns the bit width of the value whose IV is `block`, or nothing if `block` is not an IV.
  std::optional<int> GetValueBitWidth(const Words& block) const;

 private:
  // Returns the part of a mask of a block's low `bits` bits that lies in one word. The last word has index 0.
  uint64_t GetWordMask(int bits, int index_from_right) const;

  int word_bits_;
  int block_words_;
  int iv_bits_;
};

}  // namespace discern
