// AES-128, from FIPS 197. A word is a column. The S-box is computed in bit-sliced form, on all of a round's
// bytes at once, since vector code has no table lookup.
#pragma once

#include <array>
#include <cstdint>

#include "common/ciphers/word.h"

namespace discern {

// The last round omits MixColumns, in a reduced version too.
struct Aes128 : CipherSizes<32, 128, 128, 10> {
  static constexpr std::array<uint64_t, 4> kDifference = {0, 0, 0, 1};
  static constexpr uint64_t kByteOnes = 0x0101010101010101;

  // Elements of GF(2^8) in bit-sliced form: bits[i] holds bit i of every element.
  template <class W>
  struct BitSliced {
    W bits[8];
  };

  // Multiplies each byte by x in GF(2^8), which FIPS 197 calls xtime.
  template <class W>
  static DISCERN_INLINE W MultiplyByX(const W& x) {
    const W high_bits = (x >> 7) & kByteOnes;
    return ((x << 1) & ~kByteOnes) ^ (((high_bits << 8) - high_bits) & (0x1b * kByteOnes));
  }

  // Reduces the polynomial with the 15 coefficients `terms` modulo x^8 + x^4 + x^3 + x + 1.
  template <class W>
  static DISCERN_INLINE BitSliced<W> Reduce(W* terms) {
    for (int i = 6; i >= 0; --i) {
      terms[i + 4] ^= terms[i + 8];
      terms[i + 3] ^= terms[i + 8];
      terms[i + 1] ^= terms[i + 8];
      terms[i] ^= terms[i + 8];
    }
    return {{terms[0], terms[1], terms[2], terms[3], terms[4], terms[5], terms[6], terms[7]}};
  }

  template <class W>
  static DISCERN_INLINE BitSliced<W> Multiply(const BitSliced<W>& a, const BitSliced<W>& b) {
    W terms[15] = {};
    for (int i = 0; i < 8; ++i) {
      for (int j = 0; j < 8; ++j) terms[i + j] ^= a.bits[i] & b.bits[j];
    }
    return Reduce(terms);
  }

  template <class W>
  static DISCERN_INLINE BitSliced<W> Square(const BitSliced<W>& a) {
    W terms[15] = {};
    for (int i = 0; i < 15; i += 2) terms[i] = a.bits[i / 2];
    return Reduce(terms);
  }

  // Computes x^254, which is the multiplicative inverse in GF(2^8), and 0 for 0.
  template <class W>
  static DISCERN_INLINE BitSliced<W> Invert(const BitSliced<W>& x) {
    const BitSliced<W> x2 = Square(x);
    const BitSliced<W> x3 = Multiply(x2, x);
    const BitSliced<W> x12 = Square(Square(x3));
    const BitSliced<W> x240 = Square(Square(Square(Square(Multiply(x12, x3)))));
    return Multiply(Multiply(x240, x12), x2);
  }

  // Applies the S-box to every byte of three 64-bit words: the field inverse, then the affine map.
  template <class W>
  static DISCERN_INLINE void SubstituteBytes(W* words) {
    BitSliced<W> x = {};
    for (int bit = 0; bit < 8; ++bit) {
      for (int i = 0; i < 3; ++i) x.bits[bit] |= ((words[i] >> bit) & kByteOnes) << i;
    }
    x = Invert(x);
    words[0] = words[1] = words[2] = W{} ^ (0x63 * kByteOnes);
    for (int bit = 0; bit < 8; ++bit) {
      const W sum = x.bits[bit] ^ x.bits[(bit + 4) % 8] ^ x.bits[(bit + 5) % 8] ^ x.bits[(bit + 6) % 8] ^
                    x.bits[(bit + 7) % 8];
      for (int i = 0; i < 3; ++i) words[i] ^= ((sum >> i) & kByteOnes) << bit;
    }
  }

  template <class W>
  static DISCERN_INLINE void Encrypt(W* block, W* key, int rounds) {
    for (int i = 0; i < 4; ++i) block[i] ^= key[i];
    uint64_t round_constant = 1;
    for (int round = 1; round <= rounds; ++round, round_constant = MultiplyByX(round_constant)) {
      // One pass substitutes both the state and the key schedule's rotated word.
      W bytes[3] = {block[0] << 32 | block[1], block[2] << 32 | block[3], RotateLeft<32, 8>(key[3])};
      SubstituteBytes(bytes);
      const W columns[4] = {bytes[0] >> 32, bytes[0], bytes[1] >> 32, bytes[1]};
      key[0] ^= (bytes[2] & MakeLowBitMask(32)) ^ (round_constant << 24);
      for (int i = 1; i < 4; ++i) key[i] ^= key[i - 1];
      for (int i = 0; i < 4; ++i) {
        W column = {};
        for (int row = 0; row < 4; ++row)
          column |= columns[(i + row) % 4] & (uint64_t{0xff000000} >> (8 * row));
        const W next = RotateLeft<32, 8>(column);
        const W mixed = MultiplyByX(column ^ next) ^ next ^ RotateLeft<32, 16>(column ^ next);
        block[i] = (round < rounds ? mixed : column) ^ key[i];
      }
    }
  }
};

}  // namespace discern
