#pragma once

#include "common/ciphers/random.h"

namespace discern {

// Returns a 64-bit hash of each of `kCount` samples. Word `i` of sample `lane` is words[i * stride + lane].
// Samples of at most 64 bits never collide.
template <int kCount>
DISCERN_INLINE std::array<uint64_t, kCount> ComputeFingerprints(const uint64_t* words, int64_t stride,
                                                                int word_count, int word_bits) {
  std::array<uint64_t, kCount> fingerprints = {};
  int shift = 0;
  for (int i = 0; i < word_count; ++i) {
    for (int lane = 0; lane < kCount; ++lane) fingerprints[lane] ^= words[i * stride + lane] << shift;
    shift += word_bits;
    if (shift + word_bits > 64 || i + 1 == word_count) {
      for (uint64_t& fingerprint : fingerprints) fingerprint = Mix64(fingerprint);
      shift = 0;
    }
  }
  return fingerprints;
}

}  // namespace discern
