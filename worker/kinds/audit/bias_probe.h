// Measures the bias that an input difference causes in each bit of the output difference.
#pragma once

#include <vector>

#include "common/kinds/differential/differences.h"

namespace discern {

// Encrypts the same random keys and plaintexts for every difference, so that sampling noise affects a
// comparison of two differences less. Thread-safe.
class BiasProbe {
 public:
  // `cipher` must be able to encrypt, and `sample_count` must be a multiple of kLanes. Probes that differ in
  // `probe_index` have independent samples.
  BiasProbe(const Cipher& cipher, uint64_t seed, uint32_t probe_index, int sample_count);

  const Cipher& cipher() const { return cipher_; }
  int sample_count() const { return sample_count_; }
  // Returns, for each bit of the output difference from the left, the number of samples in which it is 1.
  std::vector<uint32_t> CountFlips(const Differences& differences, int rounds) const;

 private:
  const Cipher cipher_;
  const int sample_count_;
  // For each batch of kLanes samples: the words of the key, and then those of the plaintext.
  std::vector<WordBatch> inputs_;
};

// Flips one bit of `differences`. `bit` counts from the left of the block, and continues into the key.
void FlipBit(const Cipher& cipher, int bit, Differences& differences);

// Returns the difference in which only `bit` is set, counted as for FlipBit.
Differences MakeSingleBitDifference(const Cipher& cipher, int bit);

}  // namespace discern
