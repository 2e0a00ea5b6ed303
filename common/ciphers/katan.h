// KATAN32, from De Cannière, Dunkelman and Knežević, "KATAN and KTANTAN", CHES 2009.
#pragma once

#include <array>
#include <cstdint>

#include "common/ciphers/word.h"

namespace discern {

// The state is two shift registers: L1 has the high 13 bits of the block, and L2 the low 19.
struct Katan32 : CipherSizes<16, 32, 80, 254> {
  static constexpr InverseRoundInfo kInverseRound = {.words = 2};
  static constexpr std::array<uint64_t, 2> kDifference = {0, 0x2000};

  // Steps the round counter's LFSR. Bit 7 of the result is the round's irregular update bit, IR.
  static constexpr uint64_t AdvanceCounter(uint64_t counter) {
    return counter << 1 | (((counter >> 7) ^ (counter >> 6) ^ (counter >> 4) ^ (counter >> 2)) & 1);
  }

  // These two return the feedback from one register into the other, without the terms for the register's top
  // bit and the key bit. Bit i of the result belongs to the round i steps before the latest.
  template <class W>
  static DISCERN_INLINE W ComputeL1Feedback(const W& x, uint64_t counter) {
    return (x >> 7) ^ ((x >> 8) & (x >> 5)) ^ ((x >> 3) & (counter >> 7));
  }

  template <class W>
  static DISCERN_INLINE W ComputeL2Feedback(const W& x) {
    return (x >> 7) ^ ((x >> 12) & (x >> 10)) ^ ((x >> 8) & (x >> 3));
  }

  template <class W>
  static DISCERN_INLINE void StoreRegisters(const W& l1, const W& l2, W* block) {
    const W state = l1 << 19 | (l2 & MakeLowBitMask(19));
    block[0] = (state >> 16) & MakeLowBitMask(16);
    block[1] = state & MakeLowBitMask(16);
  }

  // A round produces only two new bits, so this inverts up to 13 rounds, the length of L1.
  template <class W>
  static DISCERN_INLINE void InvertRound(W* block, int rounds) {
    W l2 = (block[0] << 16 | block[1]) & MakeLowBitMask(19);
    W l1 = block[0] >> 3;
    uint64_t counter = 0xff;
    for (int round = 0; round < rounds; ++round) counter = AdvanceCounter(counter);
    for (int inverted_rounds = 0; inverted_rounds < 13 && inverted_rounds < rounds;
         ++inverted_rounds, counter >>= 1) {
      const W a = (l2 ^ ComputeL1Feedback(l1 >> 1, counter)) & 1;
      const W b = (l1 ^ ComputeL2Feedback(l2 >> 1)) & 1;
      l1 = l1 >> 1 | a << 12;
      l2 = l2 >> 1 | b << 18;
    }
    StoreRegisters(l1, l2, block);
  }

  template <class W>
  static DISCERN_INLINE void Encrypt(W* block, W* key, int rounds) {
    // Both registers keep the bits that they shift out, which no tap reads.
    W l2 = block[0] << 16 | block[1];
    W l1 = l2 >> 19;
    // The key LFSR, split into the bits for L1's feedback (even) and for L2's (odd). Bit 39 of each is the
    // next round's.
    W even_key_bits = {};
    W odd_key_bits = {};
    for (int bit = 0; bit < 80; bit += 2) {
      even_key_bits = even_key_bits << 1 | ((key[4 - bit / 16] >> (bit % 16)) & 1);
      odd_key_bits = odd_key_bits << 1 | ((key[4 - bit / 16] >> (bit % 16 + 1)) & 1);
    }
    uint64_t counter = 0xff;
    // No tap is below bit 3, so up to four rounds are computed at once.
    for (int first_round = 0; first_round < rounds; first_round += 4) {
      const int round_count = rounds - first_round < 4 ? rounds - first_round : 4;
      for (int i = 0; i < round_count; ++i) counter = AdvanceCounter(counter);
      l1 <<= round_count - 1;
      l2 <<= round_count - 1;
      even_key_bits <<= round_count - 1;
      odd_key_bits <<= round_count - 1;
      const W a = (l1 >> 12) ^ ComputeL1Feedback(l1, counter) ^ (even_key_bits >> 39);
      const W b = (l2 >> 18) ^ ComputeL2Feedback(l2) ^ (odd_key_bits >> 39);
      const W next_even =
          (even_key_bits >> 39) ^ (odd_key_bits >> 30) ^ (even_key_bits >> 24) ^ (odd_key_bits >> 6);
      const W next_odd =
          (odd_key_bits >> 39) ^ (even_key_bits >> 29) ^ (odd_key_bits >> 24) ^ (even_key_bits >> 5);
      l1 = l1 << 1 | (b & MakeLowBitMask(round_count));
      l2 = l2 << 1 | (a & MakeLowBitMask(round_count));
      even_key_bits = even_key_bits << 1 | (next_even & MakeLowBitMask(round_count));
      odd_key_bits = odd_key_bits << 1 | (next_odd & MakeLowBitMask(round_count));
    }
    StoreRegisters(l1, l2, block);
  }
};

}  // namespace discern
