// LEA-128, from Hong et al., "LEA: A 128-Bit Block Cipher for Fast Encryption on Common Processors", WISA
// 2013. Blocks and keys are its words, X[0] first; as bytes, each word is little-endian.
#pragma once

#include <array>
#include <cstdint>

#include "common/ciphers/word.h"

namespace discern {

struct Lea : CipherSizes<32, 128, 128, 24> {
  static constexpr InverseRoundInfo kInverseRound = {.words = 4, .depth = 2};
  static constexpr std::array<uint64_t, 4> kDifference = {0x80000000, 0x80000000, 0x80000000, 0x80000000};

  template <int kShift, class W, class Other>
  static DISCERN_INLINE W AddAndRotate(const W& a, const Other& b) {
    return RotateLeft<32, kShift>((a + b) & MakeLowBitMask(32));
  }

  template <class W>
  static DISCERN_INLINE void InvertRound(W* block, int /*rounds*/) {
    const W sums[3] = {RotateRight<32, 9>(block[0]), RotateRight<32, 27>(block[1]),
                       RotateRight<32, 29>(block[2])};
    block[0] = block[3];
    for (int i = 0; i < 3; ++i) block[i + 1] = (sums[i] - block[i]) & MakeLowBitMask(32);
  }

  template <class W>
  static DISCERN_INLINE void Encrypt(W* block, W* key, int rounds) {
    constexpr uint64_t kDeltas[4] = {0xc3efe9db, 0x44626b02, 0x79e27c8a, 0x78df30ec};
    for (int round = 0; round < rounds; ++round) {
      // `delta` holds two copies of the 32-bit constant, so delta >> (32 - n) rotates the constant left by n.
      const uint64_t delta = kDeltas[round % 4] * 0x100000001;
      key[0] = AddAndRotate<1>(key[0], delta >> (32 - round));
      key[1] = AddAndRotate<3>(key[1], delta >> (31 - round));
      key[2] = AddAndRotate<6>(key[2], delta >> (30 - round));
      key[3] = AddAndRotate<11>(key[3], delta >> (29 - round));
      const W first = block[0];
      block[0] = AddAndRotate<9>(block[0] ^ key[0], block[1] ^ key[1]);
      block[1] = AddAndRotate<27>(block[1] ^ key[2], block[2] ^ key[1]);
      block[2] = AddAndRotate<29>(block[2] ^ key[3], block[3] ^ key[1]);
      block[3] = first;
    }
  }
};

}  // namespace discern
