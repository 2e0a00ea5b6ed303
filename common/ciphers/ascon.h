// The permutation of Dobraunig et al., "Ascon v1.2", and of NIST SP 800-232.
#pragma once

#include <array>
#include <cstdint>

#include "common/ciphers/word.h"

namespace discern {

// A reduced version runs the last `rounds` of the 12 rounds, as the specification's p6 and p8 do.
struct Ascon : CipherSizes<64, 320, 0, 12> {
  static constexpr std::array<uint64_t, 5> kDifference = {0, 1, 1, 0, 0};

  template <int kShift1, int kShift2, class W>
  static DISCERN_INLINE W Diffuse(const W& x) {
    return x ^ RotateRight<64, kShift1>(x) ^ RotateRight<64, kShift2>(x);
  }

  template <class W>
  static DISCERN_INLINE void Encrypt(W* x, W* /*key*/, int rounds) {
    for (uint64_t round = 12 - rounds; round < 12; ++round) {
      x[2] ^= x[1] ^ (0xf0 - 0x0f * round);
      x[0] ^= x[4];
      x[4] ^= x[3];
      W y[5];
      for (int i = 0; i < 5; ++i) y[i] = x[i] ^ (~x[(i + 1) % 5] & x[(i + 2) % 5]);
      x[0] = Diffuse<19, 28>(y[0] ^ y[4]);
      x[1] = Diffuse<61, 39>(y[1] ^ y[0]);
      x[2] = Diffuse<1, 6>(~y[2]);
      x[3] = Diffuse<10, 17>(y[3] ^ y[2]);
      x[4] = Diffuse<7, 41>(y[4]);
    }
  }
};

}  // namespace discern
