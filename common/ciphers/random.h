// All randomness of an experiment, as a pure function of (seed, stream, index).
//
// Item `index` of a stream has its own ChaCha20 keystream, whose key is the seed (8 bytes, little-endian,
// then zeros) and whose nonce is the stream (4 bytes) and the index (8 bytes), from block 0. A word of up to
// 32 bits is the low bits of the next 4 bytes, read little-endian; a longer word, of the next 8.
//
// Changing this layout or the values of RngStream would make stored specs irreproducible.
#pragma once

#include <cstdint>

#include "common/ciphers/chacha.h"
#include "common/ciphers/word_batch.h"

namespace discern {

// Gives each use of randomness its own independent sequence for the same seed.
enum class RngStream : uint8_t {
  kTrain = 0,
  kValidation = 1,
  kTest = 2,
  kKey = 3,
  kWeights = 4,
  kShuffle = 5,
  kTrialSeeds = 6,
  kUnseenSampleSelection = 7,
  kDropout = 8,
  kFirstSequences = 9,
  kSecondSequences = 10,
  kSplits = 11,
  kOneShotTasks = 12,
  kDistinguishingGames = 13,
  kSearch = 14,
  kStageSeeds = 15,
  kBiasProbes = 16,
  kEvolution = 17,
  kGeneratorStates = 18,
};

// Returns keystream block `counter` of the item whose 64-bit index is `index_high`:`index_low`. `W` is
// uint32_t or a vector of it.
template <class W>
DISCERN_INLINE std::array<W, kChaChaWords> ComputeKeystreamBlock(uint64_t seed, RngStream stream,
                                                                 const W& index_low, const W& index_high,
                                                                 uint32_t counter) {
  const W zero = {};
  return ComputeChaChaBlock<W>({zero + static_cast<uint32_t>(seed), zero + static_cast<uint32_t>(seed >> 32),
                                zero, zero, zero, zero, zero, zero, zero + counter,
                                zero + static_cast<uint32_t>(stream), index_low, index_high});
}

// Returns how many 32-bit words of keystream one word of `word_bits` bits consumes.
constexpr int CountKeystreamWords(int word_bits) { return word_bits > 32 ? 2 : 1; }

// Sets words[i][lane] to word i of the item indices[lane].
void GenerateRandomWords(uint64_t seed, RngStream stream, const WordBatch& indices, int word_bits,
                         WordBatchSpan words);

// Returns the first `word_count` words of the item `index`.
Words GenerateRandomWords(uint64_t seed, RngStream stream, uint64_t index, int word_bits, int word_count);

// The finalizer of SplitMix64: a bijection in which each input bit affects every output bit.
constexpr uint64_t Mix64(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace discern
