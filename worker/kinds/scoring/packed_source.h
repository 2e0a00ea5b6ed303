#pragma once

#include <string_view>

#include "common/data/sample_source.h"

namespace discern {

// Reads samples from bytes in the format that v1::Scoring describes. Every stream has the same samples, and
// every label is 0. Thread-safe.
class PackedSource : public SampleSource {
 public:
  // `feature_source` supplies the shape and the derived features. It and `data` must outlive this object. A
  // sample's index must be less than the number of samples in `data`.
  PackedSource(std::string_view data, const SampleSource& feature_source)
      : data_(data), feature_source_(feature_source), shape_(feature_source.shape()) {}

  SampleShape shape() const override { return shape_; }
  void DeriveFeatures(Samples& samples) const override { feature_source_.DeriveFeatures(samples); }

  void Generate(RngStream /*stream*/, const WordBatch& indices, Samples& samples) const override {
    samples.labels = {};
    samples.words.resize(shape_.input_words);
    for (int lane = 0; lane < kLanes; ++lane) {
      const char* next_byte = &data_[indices[lane] * shape_.bytes()];
      for (WordBatch& word : WordBatchSpan(samples.words).first(shape_.words)) {
        word[lane] = 0;
        // A double is little-endian, and any other word is big-endian.
        for (int bit = 0; bit < shape_.word_bits; bit += 8)
          word[lane] |= uint64_t{static_cast<uint8_t>(*next_byte++)}
                        << (shape_.is_real ? bit : shape_.word_bits - 8 - bit);
      }
    }
  }

 private:
  const std::string_view data_;
  const SampleSource& feature_source_;
  const SampleShape shape_;
};

}  // namespace discern
