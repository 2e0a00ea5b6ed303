// SKINNY-64, from Beierle et al., "The SKINNY Family of Block Ciphers and its Low-Latency Variant MANTIS",
// ePrint 2016/660. A word is a row of the state.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "common/ciphers/nibbles.h"
#include "common/ciphers/word.h"

namespace discern {

template <int kKeyBits, int kRounds>
struct Skinny64 : CipherSizes<16, 64, kKeyBits, kRounds> {
  static constexpr InverseRoundInfo kInverseRound = {.words = 4, .depth = 2};
  static constexpr std::array<uint64_t, 4> kDifference = {0, 0, 0, 1};
  static constexpr uint64_t kSbox = 0xc6901a2b385d4e7f;
  static constexpr uint64_t kTopRows = ~MakeLowBitMask(32);
  static constexpr uint64_t kFixedConstant = 0x20000000;

  // The tweakey's cell permutation. Entry i of its table is the source of cell i, counted from the left.
  static constexpr int GetDestinationBit(int bit) {
    return 60 - 4 * static_cast<int>(GetTableEntry(InvertTable(0x9f8daecb01234567), 15 - bit / 4)) + bit % 4;
  }

  // Applies one round of the tweakey schedule to TK1, TK2 or TK3, for a `part_index` of 0, 1 or 2.
  template <class W>
  static DISCERN_INLINE W AdvanceTweakey(const W& tweakey, int part_index) {
    const W x = PermuteBits<Skinny64>(tweakey);
    if (part_index == 0) return x;
    const W shifted = part_index == 1
                          ? ((x << 1) & ~kNibbleOnes) | (((x >> 3) ^ (x >> 2)) & kNibbleOnes)
                          : ((x >> 1) & ~(8 * kNibbleOnes)) | (((x << 3) ^ x) & (8 * kNibbleOnes));
    return (shifted & kTopRows) | (x & ~kTopRows);
  }

  // No key is added to the two lower rows, so they are recovered exactly.
  template <class W>
  static DISCERN_INLINE void InvertRound(W* block, int /*rounds*/) {
    const W third_row = block[1] ^ block[3];
    const W rows[4] = {block[1], RotateLeft<16, 4>(block[2] ^ third_row), RotateLeft<16, 8>(third_row),
                       RotateLeft<16, 12>(block[0] ^ block[3])};
    SplitQuarters(SubstituteNibbles<InvertTable(kSbox)>(JoinQuarters(rows) ^ kFixedConstant), block);
  }

  template <class W>
  static DISCERN_INLINE void Encrypt(W* block, W* key, int rounds) {
    constexpr int kParts = kKeyBits / 64;
    W tweakey[kParts];
    for (int i = 0; i < kParts; ++i) tweakey[i] = JoinQuarters(key + ptrdiff_t{4} * i);
    uint64_t round_constant = 0;
    for (int round = 0; round < rounds; ++round) {
      round_constant = AdvanceRoundConstant(round_constant);
      W state = SubstituteNibbles<kSbox>(JoinQuarters(block)) ^
                (round_constant << 60 | (round_constant >> 4) << 44 | kFixedConstant);
      for (int i = 0; i < kParts; ++i) {
        state ^= tweakey[i] & kTopRows;
        tweakey[i] = AdvanceTweakey(tweakey[i], i);
      }
      W rows[4];
      SplitQuarters(state, rows);
      const W third_row = RotateRight<16, 8>(rows[2]);
      block[0] = rows[0] ^ third_row ^ RotateRight<16, 12>(rows[3]);
      block[1] = rows[0];
      block[2] = RotateRight<16, 4>(rows[1]) ^ third_row;
      block[3] = rows[0] ^ third_row;
    }
  }
};

}  // namespace discern
