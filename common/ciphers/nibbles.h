// Substitution and permutation layers for ciphers with 4-bit S-boxes and a 64-bit state. Each layer is
// derived at compile time from the table or formula in the cipher's specification, so it needs no table
// lookup.
#pragma once

#include <cstdint>
#include <utility>

#include "common/ciphers/word.h"

namespace discern {

inline constexpr uint64_t kNibbleOnes = 0x1111111111111111;

// `table` encodes sixteen 4-bit entries as hex digits, with entry 0 on the left.
constexpr uint64_t GetTableEntry(uint64_t table, uint64_t index) { return (table >> (60 - 4 * index)) & 15; }

constexpr uint64_t InvertTable(uint64_t table) {
  uint64_t inverse = 0;
  for (uint64_t i = 0; i < 16; ++i) inverse |= i << (60 - 4 * GetTableEntry(table, i));
  return inverse;
}

// Returns a mask of the output bits of the S-box `table` whose algebraic normal form (ANF) contains the
// monomial `term`, which is a mask of the input bits that are multiplied.
constexpr uint64_t ComputeAnfCoefficients(uint64_t table, uint64_t term) {
  uint64_t sum = 0;
  for (uint64_t i = 0; i < 16; ++i) sum ^= (i & ~term) == 0 ? GetTableEntry(table, i) : 0;
  return sum;
}

// Forces an expression to be evaluated at compile time.
template <uint64_t kValue>
inline constexpr uint64_t kCompileTimeValue = kValue;

// Applies the S-box `kTable` to every nibble of `x`, as the XOR of the monomials `kTerms` of its ANF.
template <uint64_t kTable, class W, uint64_t... kTerms>
DISCERN_INLINE W EvaluateAnf(const W& x, std::integer_sequence<uint64_t, kTerms...> /*terms*/) {
  // bits[i] has bit i of each nibble, copied to all four bits of that nibble.
  W bits[4];
  for (int i = 0; i < 4; ++i) {
    const W bit = (x >> i) & kNibbleOnes;
    bits[i] = (bit << 4) - bit;
  }
  const W all = ~W{};
  return ((((kTerms & 1) != 0 ? bits[0] : all) & ((kTerms & 2) != 0 ? bits[1] : all) &
           ((kTerms & 4) != 0 ? bits[2] : all) & ((kTerms & 8) != 0 ? bits[3] : all) &
           kCompileTimeValue<ComputeAnfCoefficients(kTable, kTerms) * kNibbleOnes>)^...);
}

template <uint64_t kTable, class W>
DISCERN_INLINE W SubstituteNibbles(const W& x) {
  return EvaluateAnf<kTable>(x, std::make_integer_sequence<uint64_t, 16>());
}

// Returns a mask of the bits that `Permutation` rotates left by `distance` within a 64-bit word.
template <class Permutation>
constexpr uint64_t ComputeRotationMask(int distance) {
  uint64_t mask = 0;
  for (int bit = 0; bit < 64; ++bit)
    mask |= uint64_t{Permutation::GetDestinationBit(bit) == (bit + distance) % 64} << bit;
  return mask;
}

// Applies a bit permutation as the OR of one masked rotation for each of `kDistances`.
template <class Permutation, bool kInverse, class W, int... kDistances>
DISCERN_INLINE W PermuteByRotations(const W& x, std::integer_sequence<int, kDistances...> /*distances*/) {
  if constexpr (kInverse) {
    return ((RotateLeft<64, (64 - kDistances) % 64>(x) &
             kCompileTimeValue<ComputeRotationMask<Permutation>(kDistances)>) |
            ...);
  } else {
    return (RotateLeft<64, kDistances>(x & kCompileTimeValue<ComputeRotationMask<Permutation>(kDistances)>) |
            ...);
  }
}

// Moves bit i of `x` to bit Permutation::GetDestinationBit(i), where bit 0 is least significant. With
// kInverse, applies the inverse permutation.
template <class Permutation, bool kInverse = false, class W>
DISCERN_INLINE W PermuteBits(const W& x) {
  return PermuteByRotations<Permutation, kInverse>(x, std::make_integer_sequence<int, 64>());
}

// Steps the 6-bit LFSR that generates the round constants of GIFT and SKINNY. Its initial state is 0.
constexpr uint64_t AdvanceRoundConstant(uint64_t constant) {
  return ((constant << 1) & 63) | (((constant >> 5) ^ (constant >> 4) ^ 1) & 1);
}

}  // namespace discern
