// Word arithmetic for the ciphers, each of which has one implementation for scalar, SIMD and CUDA code. The
// word type `W` is an unsigned integer or a GCC vector of them, since both have the operators used here.
#pragma once

#include <cstdint>

// Forced inlining compiles a function for the instruction set of each caller, which may be a GPU kernel.
#ifdef __CUDACC__
#define DISCERN_INLINE __host__ __device__ __forceinline__
#else
#define DISCERN_INLINE inline __attribute__((always_inline))
#endif

namespace discern {

constexpr uint64_t MakeLowBitMask(int bits) { return bits >= 64 ? ~uint64_t{0} : (uint64_t{1} << bits) - 1; }

// Rotations by kShift bits of a word that is stored in the low kBits bits of a 64-bit integer.
template <int kBits, int kShift, class W>
DISCERN_INLINE W RotateLeft(const W& x) {
  return ((x << kShift) | (x >> ((kBits - kShift) % kBits))) & MakeLowBitMask(kBits);
}

template <int kBits, int kShift, class W>
DISCERN_INLINE W RotateRight(const W& x) {
  return RotateLeft<kBits, kBits - kShift>(x);
}

// Concatenates four 16-bit words into a 64-bit word, with words[0] most significant.
template <class W>
DISCERN_INLINE W JoinQuarters(const W* words) {
  return words[0] << 48 | words[1] << 32 | words[2] << 16 | words[3];
}

// The inverse of JoinQuarters.
template <class W>
DISCERN_INLINE void SplitQuarters(const W& x, W* words) {
  for (int i = 0; i < 4; ++i) words[i] = (x >> (48 - 16 * i)) & MakeLowBitMask(16);
}

// Describes the input features that come from inverting a ciphertext's last round with a round key of zero.
struct InverseRoundInfo {
  // How many of the inverted block's rightmost words are informative. 0 if the cipher has no InvertRound.
  int words = 0;
  // How many successive inversions leave information in the XOR of a ciphertext pair.
  int depth = 1;
  // Whether the inverted block's last word is the exact input of the last round's modular addition.
  bool reveals_adder_input = false;
};

// The base of each built-in cipher. kWord, kBlock and kKey are sizes in bits, and kKey is 0 for a
// permutation. A cipher adds these static members:
//
//   kDifference                  The default input difference, as an array of kBlockWords words.
//   Encrypt(block, key, rounds)  Encrypts `block` in place, and may overwrite `key` with its key schedule.
//   InvertRound(block, rounds)   Optional: inverts the last of `rounds` rounds, with a round key of zero.
template <int kWord, int kBlock, int kKey, int kRounds>
struct CipherSizes {
  static constexpr int kWordBits = kWord;
  static constexpr int kBlockWords = kBlock / kWord;
  static constexpr int kKeyWords = kKey / kWord;
  static constexpr int kFullRounds = kRounds;
  // A cipher that defines InvertRound must redefine this with `words` above 0.
  static constexpr InverseRoundInfo kInverseRound = {};
};

}  // namespace discern
