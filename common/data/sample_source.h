#pragma once

#include <algorithm>
#include <vector>

#include "common/ciphers/random.h"
#include "common/ciphers/word_batch.h"

namespace discern {

struct SampleShape {
  int word_bits = 0;
  // The number of words in a sample, without derived features.
  int words = 0;
  // The number of words in the network's input: `words`, followed by the derived features.
  int input_words = 0;
  // Whether the sample (one word) and its label are the bit patterns of doubles.
  bool is_real = false;
  // The number of equally shaped parts in a sample, such as ciphertext pairs. The words of all parts come
  // first, and then their features in the same order.
  int parts = 1;
  // If positive, the label is a symbol of this width instead of a class.
  int label_bits = 0;

  // The size of a sample, without derived features.
  int bits() const { return word_bits * words; }
  int bytes() const { return bits() / 8; }
  SampleShape part() const { return {word_bits, words / parts, input_words / parts, is_real, 1, label_bits}; }
  bool operator==(const SampleShape&) const = default;
};

inline constexpr SampleShape kRealSample = {.word_bits = 64, .words = 1, .input_words = 1, .is_real = true};

// A batch of kLanes labelled samples. Reuse one across calls to avoid allocations.
struct Samples {
  // A class (0 or 1), a double's bit pattern or a symbol, as SampleShape specifies.
  WordBatch labels;
  // SampleShape::input_words entries.
  std::vector<WordBatch> words;
  // Samples with the same group are not independent, even if their words differ. Equal words imply an equal
  // group. Empty if the words themselves are the group.
  ConstWordBatchSpan group;
  // The IV of each sample. Empty if the source uses no IV.
  ConstWordBatchSpan iv;
  // Scratch memory for the source. `group` and `iv` may point into it.
  std::vector<WordBatch> scratch;
  std::vector<WordBatch> feature_scratch;
};

// Labelled samples as a pure function of (spec, stream, index). Thread-safe.
class SampleSource {
 public:
  virtual ~SampleSource() = default;

  virtual SampleShape shape() const = 0;
  // The number of training samples after which the stream only repeats earlier ones.
  virtual uint64_t training_period() const { return UINT64_MAX; }
  // Generates sample indices[lane] of `stream` in each lane, without derived features.
  virtual void Generate(RngStream stream, const WordBatch& indices, Samples& samples) const = 0;
  // Adds the derived features to generated samples.
  virtual void DeriveFeatures(Samples& /*samples*/) const {}
};

// Writes the first kLanes indices of the non-empty range [begin, end) to `lanes`, and returns how many there
// are. Any remaining lanes repeat the last index, so that they are valid too.
inline int FillLanes(uint64_t begin, uint64_t end, WordBatch& lanes) {
  const int count = static_cast<int>(std::min<uint64_t>(kLanes, end - begin));
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = begin + std::min(lane, count - 1);
  return count;
}

// Generates the samples [begin, end) of `stream`, and calls visit(samples, first_index, count) for each
// batch. Only the first `count` lanes of a batch belong to the range.
template <class Visit>
void ForEachSampleBatch(const SampleSource& source, RngStream stream, uint64_t begin, uint64_t end,
                        const Visit& visit) {
  Samples samples;
  WordBatch indices;
  for (uint64_t position = begin; position < end; position += kLanes) {
    const int count = FillLanes(position, end, indices);
    source.Generate(stream, indices, samples);
    visit(samples, position, count);
  }
}

}  // namespace discern
