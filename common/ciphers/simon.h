// Simon, from Beaulieu et al., "The SIMON and SPECK Families of Lightweight Block Ciphers", ePrint 2013/404.
#pragma once

#include <array>

#include "common/ciphers/word.h"

namespace discern {

// The key schedule's sequences z0 to z4, of period 62, in the order that the paper prints them.
inline constexpr std::array<uint64_t, 5> kSimonSequences = {
    0b11111010001001010110000111001101111101000100101011000011100110,
    0b10001110111110010011000010110101000111011111001001100001011010,
    0b10101111011100000011010010011000101000010001111110010110110011,
    0b11011011101011000110010111100000010010001010011100110100001111,
    0b11010001111001101011011000100000010111000011001010010011101111,
};

// The Feistel round that Simon and Simeck share. They differ in the three rotations.
template <int kBlockBits, int kKeyBits, int kRounds, int kShift1, int kShift2, int kShift3>
struct AndRotateFeistel : CipherSizes<kBlockBits / 2, kBlockBits, kKeyBits, kRounds> {
  static constexpr int kBits = kBlockBits / 2;
  static constexpr InverseRoundInfo kInverseRound = {.words = 1, .depth = 2};
  // A difference in only the right word passes the first round with probability 1.
  static constexpr std::array<uint64_t, 2> kDifference = {0, 0x40};

  template <class W>
  static DISCERN_INLINE W Mix(const W& x) {
    return (RotateLeft<kBits, kShift1>(x) & RotateLeft<kBits, kShift2>(x)) ^ RotateLeft<kBits, kShift3>(x);
  }

  template <class W>
  static DISCERN_INLINE void ApplyRound(W& left, W& right, const W& key) {
    const W mixed = right ^ key ^ Mix(left);
    right = left;
    left = mixed;
  }

  template <class W>
  static DISCERN_INLINE void InvertRound(W* block, int /*rounds*/) {
    ApplyRound(block[1], block[0], W{});
  }
};

template <int kBlockBits, int kKeyBits, int kRounds, int kSequence>
struct Simon : AndRotateFeistel<kBlockBits, kKeyBits, kRounds, 1, 8, 2> {
  static constexpr uint64_t kZ = kSimonSequences[kSequence];

  template <class W>
  static DISCERN_INLINE void Encrypt(W* block, W* key, int rounds) {
    constexpr int kWord = Simon::kBits;
    constexpr int kLastKeyWord = Simon::kKeyWords - 1;
    for (int round = 0; round < rounds; ++round) {
      Simon::ApplyRound(block[0], block[1], key[kLastKeyWord]);
      W mixed = RotateRight<kWord, 3>(key[0]);
      if constexpr (kLastKeyWord == 3) mixed ^= key[2];
      const uint64_t z = (kZ >> (61 - round % 62)) & 1;
      const W next =
          key[kLastKeyWord] ^ mixed ^ RotateRight<kWord, 1>(mixed) ^ (MakeLowBitMask(kWord) ^ 3 ^ z);
      for (int i = kLastKeyWord; i > 0; --i) key[i] = key[i - 1];
      key[0] = next;
    }
  }
};

}  // namespace discern
