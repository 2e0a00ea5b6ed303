// Wheeler and Needham, "TEA, a Tiny Encryption Algorithm" (1994) and "Tea extensions" (1997). A round here is
// what they call a cycle: two Feistel rounds.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "common/ciphers/word.h"

namespace discern {

inline constexpr uint64_t kTeaDelta = 0x9e3779b9;

// The Feistel network of TEA and XTEA. Each cycle adds RoundFunction::Mix of the other word to block[side],
// for `side` 0 and then 1. `round` counts cycles from 0.
template <class RoundFunction>
struct AdditiveFeistel : CipherSizes<32, 64, 128, 32> {
  static constexpr InverseRoundInfo kInverseRound = {.words = 2};
  static constexpr std::array<uint64_t, 2> kDifference = {0x80000000, 0};

  template <class W>
  static DISCERN_INLINE void InvertRound(W* block, int rounds) {
    const W key[4] = {};
    for (int side = 1; side >= 0; --side)
      block[side] =
          (block[side] - RoundFunction::Mix(block[1 - side], key, rounds - 1, side)) & MakeLowBitMask(32);
  }

  template <class W>
  static DISCERN_INLINE void Encrypt(W* block, W* key, int rounds) {
    for (int round = 0; round < rounds; ++round) {
      for (int side = 0; side < 2; ++side)
        block[side] =
            (block[side] + RoundFunction::Mix(block[1 - side], key, round, side)) & MakeLowBitMask(32);
    }
  }
};

struct TeaRoundFunction {
  template <class W>
  static DISCERN_INLINE W Mix(const W& x, const W* key, int round, ptrdiff_t side) {
    return ((x << 4) + key[2 * side]) ^ (x + (round + 1) * kTeaDelta) ^ ((x >> 5) + key[2 * side + 1]);
  }
};

struct XteaRoundFunction {
  template <class W>
  static DISCERN_INLINE W Mix(const W& x, const W* key, int round, ptrdiff_t side) {
    const uint64_t sum = (round + side) * kTeaDelta;
    return (((x << 4) ^ (x >> 5)) + x) ^ (sum + key[(sum >> (11 * side)) & 3]);
  }
};

using Tea = AdditiveFeistel<TeaRoundFunction>;
using Xtea = AdditiveFeistel<XteaRoundFunction>;

}  // namespace discern
