// Simeck, from Yang et al., "The Simeck Family of Lightweight Block Ciphers", ePrint 2015/612.
#pragma once

#include <array>
#include <cstdint>

#include "common/ciphers/simon.h"
#include "common/ciphers/word.h"

namespace discern {

// Bit i of `kZ` is element i of the key schedule's constant sequence z.
template <int kBlockBits, int kRounds, uint64_t kZ>
struct Simeck : AndRotateFeistel<kBlockBits, 2 * kBlockBits, kRounds, 0, 5, 1> {
  template <class W>
  static DISCERN_INLINE void Encrypt(W* block, W* key, int rounds) {
    for (int round = 0; round < rounds; ++round) {
      Simeck::ApplyRound(block[0], block[1], key[3]);
      W next = key[2];
      Simeck::ApplyRound(next, key[3], W{} + (MakeLowBitMask(Simeck::kBits) ^ 3 ^ ((kZ >> round) & 1)));
      key[2] = key[1];
      key[1] = key[0];
      key[0] = next;
    }
  }
};

}  // namespace discern
