// Speck, from Beaulieu et al., "The SIMON and SPECK Families of Lightweight Block Ciphers", ePrint 2013/404.
#pragma once

#include <array>
#include <cstdint>

#include "common/ciphers/word.h"

namespace discern {

template <int kBlockBits, int kKeyBits, int kRounds>
struct Speck : CipherSizes<kBlockBits / 2, kBlockBits, kKeyBits, kRounds> {
  static constexpr int kBits = kBlockBits / 2;
  static constexpr int kAlpha = kBits == 16 ? 7 : 8;
  static constexpr int kBeta = kBits == 16 ? 2 : 3;
  static constexpr InverseRoundInfo kInverseRound = {.words = 1, .reveals_adder_input = true};
  // The first rotation makes this the most significant bit, whose difference causes no carry in the addition.
  static constexpr std::array<uint64_t, 2> kDifference = {1 << (kAlpha - 1), 0};

  template <class W>
  static DISCERN_INLINE void ApplyRound(W& left, W& right, const W& key) {
    left = ((RotateRight<kBits, kAlpha>(left) + right) & MakeLowBitMask(kBits)) ^ key;
    right = RotateLeft<kBits, kBeta>(right) ^ left;
  }

  template <class W>
  static DISCERN_INLINE void InvertRound(W* block, int /*rounds*/) {
    block[1] = RotateRight<kBits, kBeta>(block[0] ^ block[1]);
    block[0] = RotateLeft<kBits, kAlpha>((block[0] - block[1]) & MakeLowBitMask(kBits));
  }

  template <class W>
  static DISCERN_INLINE void Encrypt(W* block, W* key, int rounds) {
    constexpr int kLastKeyWord = Speck::kKeyWords - 1;
    for (int round = 0; round < rounds; ++round) {
      ApplyRound(block[0], block[1], key[kLastKeyWord]);
      // The key schedule is the round function, with the round number as its key.
      W next = key[kLastKeyWord - 1];
      ApplyRound(next, key[kLastKeyWord], W{} + static_cast<uint64_t>(round));
      for (int i = kLastKeyWord - 1; i > 0; --i) key[i] = key[i - 1];
      key[0] = next;
    }
  }
};

}  // namespace discern
