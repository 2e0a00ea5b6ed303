// The permutation of Bernstein et al., "Gimli: a cross-platform permutation", ePrint 2017/630.
#pragma once

#include <array>
#include <cstdint>

#include "common/ciphers/word.h"

namespace discern {

// Rounds are numbered from 24 down to 1. A reduced version runs the first `rounds` of them.
struct Gimli : CipherSizes<32, 384, 0, 24> {
  static constexpr std::array<uint64_t, 12> kDifference = {0, 0x80, 0, 0,          0, 0x00400000,
                                                           0, 0,    0, 0x80000000, 0, 0};

  template <class W>
  static DISCERN_INLINE void Encrypt(W* state, W* /*key*/, int rounds) {
    for (int round = 24; round > 24 - rounds; --round) {
      W top_row[4];
      for (int column = 0; column < 4; ++column) {
        const W x = RotateLeft<32, 24>(state[column]);
        const W y = RotateLeft<32, 9>(state[4 + column]);
        const W z = state[8 + column];
        state[8 + column] = (x ^ (z << 1) ^ ((y & z) << 2)) & MakeLowBitMask(32);
        state[4 + column] = (y ^ x ^ ((x | z) << 1)) & MakeLowBitMask(32);
        top_row[column] = (z ^ y ^ ((x & y) << 3)) & MakeLowBitMask(32);
      }
      // Small-Swap (1) if round % 4 is 0, Big-Swap (2) if it is 2, and no swap in odd rounds.
      const int swap_mask = round % 2 == 1 ? 0 : 1 + round % 4 / 2;
      for (int column = 0; column < 4; ++column) state[column] = top_row[column ^ swap_mask];
      if (round % 4 == 0) state[0] ^= uint64_t{0x9e377900} | round;
    }
  }
};

}  // namespace discern
