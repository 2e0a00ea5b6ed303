// Groups the rows of a labelled set that are copies of each other, with or without some bits changed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"

namespace discern {

// Rows of bits, each padded with zeros to a multiple of 64 bits.
struct BitRows {
  size_t size() const { return words.size() / words_per_row; }
  std::span<const uint64_t> operator[](size_t index) const {
    return std::span(words).subspan(index * words_per_row, words_per_row);
  }

  size_t words_per_row = 1;
  std::vector<uint64_t> words;
};

// A union-find structure. The root of a set is its smallest element.
class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

  uint32_t FindRoot(uint32_t element) {
    while (parents_[element] != element) {
      parents_[element] = parents_[parents_[element]];
      element = parents_[element];
    }
    return element;
  }

  void MergeSets(uint32_t first, uint32_t second) {
    const uint32_t first_root = FindRoot(first);
    const uint32_t second_root = FindRoot(second);
    parents_[std::max(first_root, second_root)] = std::min(first_root, second_root);
  }

 private:
  std::vector<uint32_t> parents_;
};

struct RowClusters {
  // For each row, the index of the first row with the same bits.
  std::vector<uint32_t> first_equal;
  // For each row, the index of the first row of its cluster of duplicates and near-duplicates.
  std::vector<uint32_t> first_similar;
};

// Two rows are near-duplicates if their Hamming distance is within a radius that is measured on `rows`: one
// within which unrelated rows are rare. For narrow or low-entropy rows it is 0. The search is deterministic
// and takes linear time, and may miss a pair that differs in over a tenth of its bits.
//
// If a data set is clustered in several calls, `data_fraction` is the fraction of it in `rows`, so that the
// chance matches of all calls together stay rare. `on_progress` is called regularly, to reset a watchdog.
RowClusters ClusterRows(const BitRows& rows, double data_fraction, absl::FunctionRef<void()> on_progress);

}  // namespace discern
