// GIFT-64, from Banik et al., "GIFT: A Small Present", ePrint 2017/622.
#pragma once

#include <array>
#include <cstdint>

#include "common/ciphers/nibbles.h"
#include "common/ciphers/word.h"

namespace discern {

struct Gift64 : CipherSizes<16, 64, 128, 28> {
  static constexpr InverseRoundInfo kInverseRound = {.words = 4};
  static constexpr std::array<uint64_t, 4> kDifference = {0, 0, 0x0e00, 0};
  static constexpr uint64_t kSbox = 0x1a4c6f392db7508e;

  static constexpr int GetDestinationBit(int bit) {
    return 4 * (bit / 16) + 16 * ((3 * (bit % 16 / 4) + bit % 4) % 4) + bit % 4;
  }

  // Moves bit i of a 16-bit word to bit 4 * i.
  template <class W>
  static DISCERN_INLINE W SpreadBits(const W& word) {
    W x = (word | word << 24) & 0x000000ff000000ff;
    x = (x | x << 12) & 0x000f000f000f000f;
    x = (x | x << 6) & 0x0303030303030303;
    return (x | x << 3) & kNibbleOnes;
  }

  template <class W>
  static DISCERN_INLINE void InvertRound(W* block, int /*rounds*/) {
    const W permuted = PermuteBits<Gift64, /*kInverse=*/true>(JoinQuarters(block) ^ (uint64_t{1} << 63));
    SplitQuarters(SubstituteNibbles<InvertTable(kSbox)>(permuted), block);
  }

  template <class W>
  static DISCERN_INLINE void Encrypt(W* block, W* key, int rounds) {
    W state = JoinQuarters(block);
    uint64_t round_constant = 0;
    for (int round = 0; round < rounds; ++round) {
      round_constant = AdvanceRoundConstant(round_constant);
      const W u = key[6];
      const W v = key[7];
      state = PermuteBits<Gift64>(SubstituteNibbles<kSbox>(state)) ^ SpreadBits(u) << 1 ^ SpreadBits(v) ^
              SpreadBits(round_constant | 0x8000) << 3;
      for (int i = 7; i > 1; --i) key[i] = key[i - 2];
      key[0] = RotateRight<16, 2>(u);
      key[1] = RotateRight<16, 12>(v);
    }
    SplitQuarters(state, block);
  }
};

}  // namespace discern
