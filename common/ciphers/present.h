// PRESENT with an 80-bit key, from Bogdanov et al., "PRESENT: An Ultra-Lightweight Block Cipher", CHES 2007.
#pragma once

#include <array>
#include <cstdint>

#include "common/ciphers/nibbles.h"
#include "common/ciphers/word.h"

namespace discern {

// A final round key is added after the last round, in a reduced version too.
struct Present : CipherSizes<16, 64, 80, 31> {
  static constexpr std::array<uint64_t, 4> kDifference = {0, 0, 0x00d0, 0};
  static constexpr uint64_t kSbox = 0xc56b90ad3ef84712;

  static constexpr int GetDestinationBit(int bit) { return bit == 63 ? 63 : 16 * bit % 63; }

  template <class W>
  static DISCERN_INLINE void Encrypt(W* block, W* key, int rounds) {
    W state = JoinQuarters(block);
    W key_high = JoinQuarters(key);
    W key_low = key[4];
    for (int round = 1; round <= rounds; ++round) {
      state = PermuteBits<Present>(SubstituteNibbles<kSbox>(state ^ key_high));
      const W rotated_key = key_high << 61 | key_low << 45 | key_high >> 19;
      const auto counter = static_cast<uint64_t>(round);
      key_low = ((key_high >> 3) ^ (counter << 15)) & MakeLowBitMask(16);
      key_high = ((SubstituteNibbles<kSbox>(rotated_key) & ~MakeLowBitMask(60)) |
                  (rotated_key & MakeLowBitMask(60))) ^
                 (counter >> 1);
    }
    SplitQuarters(state ^ key_high, block);
  }
};

}  // namespace discern
