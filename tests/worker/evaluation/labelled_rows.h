// Synthetic labelled sets for tests and for the calibration.
#pragma once

#include <random>
#include <vector>

#include "worker/evaluation/near_duplicates.h"

namespace discern {

struct LabelledRows {
  BitRows rows;
  std::vector<uint8_t> labels;
};

// Uniform rows of `bit_count` bits. Each label is 1 with probability `positive_fraction`, whatever the row.
inline LabelledRows GenerateLabelledRows(size_t row_count, int bit_count, double positive_fraction,
                                         std::mt19937_64& random) {
  LabelledRows data_set = {{static_cast<size_t>((bit_count + 63) / 64), {}}, {}};
  for (size_t row = 0; row < row_count; ++row) {
    for (int remaining = bit_count; remaining > 0; remaining -= 64)
      data_set.rows.words.push_back(random() >> std::max(64 - remaining, 0));
    data_set.labels.push_back(std::bernoulli_distribution(positive_fraction)(random) ? 1 : 0);
  }
  return data_set;
}

// Replaces each row with `copy_count` adjacent copies, each with `flip_count` random bits flipped.
inline LabelledRows CopyWithNoise(const LabelledRows& originals, int bit_count, int copy_count,
                                  int flip_count, std::mt19937_64& random) {
  LabelledRows copies = {{originals.rows.words_per_row, {}}, {}};
  std::vector<uint64_t>& words = copies.rows.words;
  for (size_t copy = 0; copy < originals.labels.size() * copy_count; ++copy) {
    const size_t first_word = words.size();
    for (const uint64_t word : originals.rows[copy / copy_count]) words.push_back(word);
    for (int flip = 0; flip < flip_count; ++flip) {
      const uint64_t column = random() % bit_count;
      words[first_word + column / 64] ^= uint64_t{1} << column % 64;
    }
    copies.labels.push_back(originals.labels[copy / copy_count]);
  }
  return copies;
}

}  // namespace discern
