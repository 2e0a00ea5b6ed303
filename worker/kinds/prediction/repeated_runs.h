#pragma once

#include <vector>

#include "worker/kinds/prediction/word_view.h"

namespace discern {

// The blocks of a stream that had occurred before. Short windows recur in any source, so a block counts only
// if it is too long for chance at the stream's entropy. All indices and lengths are in symbols.
struct RepeatedRuns {
  // Returns whether the symbol at `position` follows `min_length` symbols of a copy. That includes the symbol
  // that ends a copy, since the answer must not depend on the symbol's own value.
  bool IsSeen(uint64_t position) const;
  // Returns the ranges of [0, symbol_count) that are in no copy.
  std::vector<IndexRange> ListUnrepeatedSegments(uint64_t symbol_count) const;

  // The later copies, disjoint and in ascending order.
  std::vector<IndexRange> copies;
  // The length of the shortest block that counts.
  uint64_t min_length = 0;
  // The longest copy, and its distance from the earlier occurrence of the same block.
  IndexRange longest = {0, 0};
  uint64_t distance = 0;
  // An upper bound on the probability that chance gives a copy as long as `longest`.
  double p_value = 1;
};

// The hash table takes 12 bytes for each anchor.
inline constexpr uint64_t kMaxAnchors = uint64_t{1} << 23;

// Searches the whole stream, at every symbol alignment, in one pass. It indexes one anchor in each interval
// of stream.count() / max_anchors symbols, and finds a block with high probability if it spans several
// intervals.
RepeatedRuns FindRepeatedRuns(const SymbolStream& stream, uint64_t max_anchors = kMaxAnchors);

}  // namespace discern
