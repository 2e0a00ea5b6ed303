// The kernels that generate and read samples. Samples are stored as [words, rows], with a sample's words
// `stride` elements apart.
#pragma once

#include "common/circuit/gate.h"
#include "common/data/fingerprint.h"
#include "worker/kernels/gpu/divisor.h"
#include "worker/kernels/gpu/float8.h"

namespace discern {

// Runs a circuit whose one input is `first_index` plus the row. For Launch, with an index for each row.
struct RunCircuitKernel {
  uint64_t first_index;
  const Gate* gates;
  int64_t gate_count;
  const uint64_t* table;
  uint64_t* wires;
  int64_t stride;

  DISCERN_INLINE void operator()(int64_t row) const {
    wires[row] = first_index + row;
    for (int64_t i = 0; i < gate_count; ++i) ApplyGateToSample(gates[i], table, wires + row, stride);
  }
};

// Converts each sample's label and words to a network's label and input. For MapRows, with a row for each
// sample. The input has one element per bit, in the order of bits.h. A real-valued sample's one word is
// copied unchanged.
struct UnpackSamplesKernel {
  const uint64_t* labels_and_words;
  int64_t stride;
  // Points to the first row to read. Null means row 0.
  const int64_t* first_row;
  int word_bits;
  bool words_as_channels;
  // The word count if `words_as_channels`, and otherwise `word_bits`.
  Divisor inner_size;
  // The outputs. Exactly one of `bits` and `reals` is set, and exactly one of `byte_labels` and
  // `word_labels`.
  TensorView bits;
  uint64_t* reals;
  uint8_t* byte_labels;
  uint64_t* word_labels;

  DISCERN_INLINE const uint64_t* GetSample(int row) const {
    return labels_and_words + (first_row != nullptr ? *first_row : 0) + row;
  }

  DISCERN_INLINE Float8 Compute(int row, int channel) const {
    const uint64_t* words = GetSample(row) + stride;
    Float8 values = {};
    for (int i = 0; i < kVectorWidth; ++i) {
      const auto [outer, inner] = inner_size.Divide(channel + i);
      const int shift = word_bits - 1 - (words_as_channels ? outer : inner);
      if (channel + i < bits.channels)
        values[i] = ((words[(words_as_channels ? inner : outer) * stride] >> shift) & 1) != 0 ? 1 : 0;
    }
    return values;
  }

  DISCERN_INLINE void Store(int row, int channel, const Float8& values) const {
    if (channel == 0) {
      const uint64_t* sample = GetSample(row);
      if (byte_labels != nullptr) byte_labels[row] = static_cast<uint8_t>(*sample);
      if (word_labels != nullptr) word_labels[row] = *sample;
      if (reals != nullptr) reals[row] = sample[stride];
    }
    if (bits.exists()) bits.Store({row, 0, channel}, values);
  }
};

// A Bloom filter with a byte for each bit. Threads that insert at once all store the same value, and so need
// no atomic operation.
struct BloomFilter {
  static constexpr int kProbeCount = 3;

  bool* flags;
  // The flag count, which is a power of two, minus 1.
  uint64_t index_mask;

  DISCERN_INLINE bool& GetFlag(uint64_t fingerprint, int probe) const {
    return flags[(fingerprint + probe * (fingerprint >> 32 | 1)) & index_mask];
  }
  DISCERN_INLINE void Insert(uint64_t fingerprint) const {
    for (int probe = 0; probe < kProbeCount; ++probe) GetFlag(fingerprint, probe) = true;
  }
  DISCERN_INLINE bool MayContain(uint64_t fingerprint) const {
    for (int probe = 0; probe < kProbeCount; ++probe) {
      if (!GetFlag(fingerprint, probe)) return false;
    }
    return true;
  }
};

// The keys by which OverlapAnalysis matches samples: their words, then their group, then their IV.
struct SampleKeys {
  const uint64_t* words;
  int64_t stride;
  int word_bits;
  // The word count of each of the three keys, or 0 if the samples have no such key.
  std::array<int, 3> word_counts;

  template <class Visit>
  DISCERN_INLINE void ForEachFingerprint(int64_t row, const Visit& visit) const {
    const uint64_t* key = words + row;
    for (const int count : word_counts) {
      if (count > 0) visit(ComputeFingerprints<1>(key, stride, count, word_bits)[0]);
      key += count * stride;
    }
  }
};

// Inserts each key of a row into `filter`. For Launch, with an index for each row.
struct InsertFingerprintsKernel {
  SampleKeys keys;
  BloomFilter filter;

  DISCERN_INLINE void operator()(int64_t row) const {
    keys.ForEachFingerprint(row, [&](uint64_t fingerprint) { filter.Insert(fingerprint); });
  }
};

// Sets matches[row] to whether `filter` may contain any key of the row. For Launch, with an index for each
// row.
struct ProbeFingerprintsKernel {
  SampleKeys keys;
  BloomFilter filter;
  bool* matches;

  DISCERN_INLINE void operator()(int64_t row) const {
    bool matched = false;
    keys.ForEachFingerprint(row, [&](uint64_t fingerprint) { matched |= filter.MayContain(fingerprint); });
    matches[row] = matched;
  }
};

}  // namespace discern
