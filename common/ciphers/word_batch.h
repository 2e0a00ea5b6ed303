#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace discern {

// The number of samples that are generated together. A sample's index among them is its lane.
inline constexpr int kLanes = 128;

// The same word of kLanes samples. A block or a key is a sequence of these, left word first.
struct alignas(64) WordBatch : std::array<uint64_t, kLanes> {};

using WordBatchSpan = std::span<WordBatch>;
using ConstWordBatchSpan = std::span<const WordBatch>;

// One block, key or message, left word first.
using Words = std::vector<uint64_t>;

// Returns a batch for each of `words`, with that word in every lane.
inline std::vector<WordBatch> Broadcast(const Words& words) {
  std::vector<WordBatch> batches(words.size());
  for (size_t i = 0; i < words.size(); ++i) batches[i].fill(words[i]);
  return batches;
}

}  // namespace discern
