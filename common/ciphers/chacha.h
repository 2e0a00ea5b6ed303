// ChaCha, as in RFC 8439. Words have 32 bits, but `W` may be wider, so results are masked.
#pragma once

#include <array>
#include <cstdint>

#include "common/ciphers/word.h"

namespace discern {

inline constexpr int kChaChaWords = 16;

template <int kShift, class W>
DISCERN_INLINE void ApplyChaChaStep(W& a, const W& b, W& d) {
  a = (a + b) & UINT32_MAX;
  d ^= a;
  d = ((d << kShift) | (d >> (32 - kShift))) & UINT32_MAX;
}

template <class W>
DISCERN_INLINE void ApplyChaChaQuarterRound(W& a, W& b, W& c, W& d) {
  ApplyChaChaStep<16>(a, b, d);
  ApplyChaChaStep<12>(c, d, b);
  ApplyChaChaStep<8>(a, b, d);
  ApplyChaChaStep<7>(c, d, b);
}

// The permutation. Odd rounds mix the columns, and even ones the diagonals.
struct ChaCha : CipherSizes<32, 512, 0, 20> {
  static constexpr std::array<uint64_t, 16> kDifference = {0, 0,          0, 0, 0, 0,     0,
                                                           0, 0x80000000, 0, 0, 0, 0x8000};

  template <class W>
  static DISCERN_INLINE void Encrypt(W* x, W* /*key*/, int rounds) {
    for (; rounds > 0; rounds -= 2) {
      ApplyChaChaQuarterRound(x[0], x[4], x[8], x[12]);
      ApplyChaChaQuarterRound(x[1], x[5], x[9], x[13]);
      ApplyChaChaQuarterRound(x[2], x[6], x[10], x[14]);
      ApplyChaChaQuarterRound(x[3], x[7], x[11], x[15]);
      if (rounds == 1) return;
      ApplyChaChaQuarterRound(x[0], x[5], x[10], x[15]);
      ApplyChaChaQuarterRound(x[1], x[6], x[11], x[12]);
      ApplyChaChaQuarterRound(x[2], x[7], x[8], x[13]);
      ApplyChaChaQuarterRound(x[3], x[4], x[9], x[14]);
    }
  }
};

// The ChaCha20 block function. `input` is eight key words, the block counter, and three nonce words.
template <class W>
DISCERN_INLINE std::array<W, kChaChaWords> ComputeChaChaBlock(const std::array<W, 12>& input) {
  constexpr uint32_t kConstants[4] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
  std::array<W, kChaChaWords> state = {};
  for (int i = 0; i < 4; ++i) state[i] += kConstants[i];
  for (int i = 0; i < 12; ++i) state[4 + i] = input[i];
  std::array<W, kChaChaWords> x = state;
  ChaCha::Encrypt<W>(x.data(), nullptr, ChaCha::kFullRounds);
  for (int i = 0; i < kChaChaWords; ++i) x[i] = (x[i] + state[i]) & UINT32_MAX;
  return x;
}

// A negative control, which no experiment should distinguish from random. Each round is the ChaCha20 block
// function with `block` as its counter and nonce, truncated to 128 bits.
struct Ideal : CipherSizes<32, 128, 256, 8> {
  static constexpr std::array<uint64_t, 4> kDifference = {0, 0, 0, 1};

  template <class W>
  static DISCERN_INLINE void Encrypt(W* block, W* key, int rounds) {
    for (int round = 0; round < rounds; ++round) {
      const std::array<W, kChaChaWords> output =
          ComputeChaChaBlock<W>({key[0], key[1], key[2], key[3], key[4], key[5], key[6], key[7], block[0],
                                 block[1], block[2], block[3]});
      for (int i = 0; i < 4; ++i) block[i] = output[i];
    }
  }
};

}  // namespace discern
