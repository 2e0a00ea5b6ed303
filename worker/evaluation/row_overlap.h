// Finds the test rows of a labelled set that repeat, or nearly repeat, each other or the rows that a model
// was fitted to.
#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/data/sample_source.h"

namespace discern {

// The first `count` rows of a stream.
struct RowRange {
  const SampleSource* source;
  RngStream stream;
  uint64_t count;
};

// The matches of one test row. Its cluster is the row, its duplicates and its near-duplicates.
struct RowMatch {
  // The position of the first test row of its cluster.
  uint32_t cluster = 0;
  // The number of reference rows in its cluster. The row is seen if there is one.
  uint64_t reference_count = 0;
  // The number of those reference rows that are of class 1, minus the number of class 0.
  int64_t votes = 0;
  // Whether a reference row has exactly the test row's bits.
  bool has_equal_row = false;
};

// Reference rows are processed in chunks that need about this much memory.
inline constexpr size_t kMaxChunkBytes = size_t{256} << 20;

// Returns an element for each row of `test`. All sources must have the same shape. No test label is read.
// `on_progress` is called regularly, to reset a watchdog.
std::vector<RowMatch> MatchRows(const RowRange& test, std::span<const RowRange> references,
                                absl::FunctionRef<void()> on_progress,
                                size_t max_chunk_bytes = kMaxChunkBytes);

}  // namespace discern
