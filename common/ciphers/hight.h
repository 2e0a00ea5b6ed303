// HIGHT, from Hong et al., "HIGHT: A New Block Cipher Suitable for Low-Resource Device", CHES 2006, with the
// order of subkeys that its test vectors and ISO/IEC 18033-3 have. Byte 0 is on the right.
#pragma once

#include <array>
#include <cstdint>

#include "common/ciphers/word.h"

namespace discern {

// The initial and final transformations are applied in a reduced version too.
struct Hight : CipherSizes<8, 64, 128, 32> {
  static constexpr std::array<uint64_t, 8> kDifference = {0, 0, 0x80, 0, 0, 0, 0, 0};

  template <int kShift1, int kShift2, int kShift3, class W>
  static DISCERN_INLINE W Mix(const W& x) {
    return RotateLeft<8, kShift1>(x) ^ RotateLeft<8, kShift2>(x) ^ RotateLeft<8, kShift3>(x);
  }

  // Adds the four whitening key bytes at `key`, of which key[0] is the most significant.
  template <class W>
  static DISCERN_INLINE void Whiten(W* block, const W* key) {
    block[1] ^= key[0];
    block[3] = (block[3] + key[1]) & 0xff;
    block[5] ^= key[2];
    block[7] = (block[7] + key[3]) & 0xff;
  }

  template <class W>
  static DISCERN_INLINE void Encrypt(W* block, W* key, int rounds) {
    Whiten(block, key);
    uint64_t delta = 0x5a;
    for (int round = 0; round < rounds; ++round) {
      if (round > 0) {
        const W first = block[0];
        for (int i = 0; i < 7; ++i) block[i] = block[i + 1];
        block[7] = first;
      }
      for (int branch = 0; branch < 4; ++branch) {
        const int subkey_index = 4 * round + branch;
        const W subkey = key[15 - (subkey_index & 8) - ((subkey_index - subkey_index / 16) & 7)] + delta;
        delta = (delta >> 1) | (((delta >> 3) ^ delta) & 1) << 6;
        const W source = block[7 - 2 * branch];
        W& target = block[6 - 2 * branch];
        target = (branch % 2 == 0 ? target + (Mix<3, 4, 6>(source) ^ subkey)
                                  : target ^ (Mix<1, 2, 7>(source) + subkey)) &
                 0xff;
      }
    }
    Whiten(block, key + 12);
  }
};

}  // namespace discern
