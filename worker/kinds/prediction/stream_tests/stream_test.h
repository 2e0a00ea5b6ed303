// Tests of the whole stream, against independent symbols that are uniform over their range. Nothing is fitted
// for them, so they need no split. To add one, write a file like longest_run.cc, declare its function here,
// and add a row to kStreamTests in battery.cc.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "discern/v1/result.pb.h"
#include "worker/kinds/prediction/stream_tests/field_counts.h"

namespace discern {

struct StreamTestInput {
  const SymbolStream& stream;
  // The stream without the later copies of repeated blocks, in symbols. Counting a block twice would make
  // chance look like a defect.
  std::span<const IndexRange> segments;
  // The symbols, and the little-endian words that they may be joined into, from narrow to wide.
  std::span<const WordView> views;
  // The bit counts of the widest view's words in `segments`.
  const FieldCounts& bit_counts;
  // A p-value below this is significant.
  double level;
};

struct StreamTestOutcome {
  // Exact or conservative, and corrected for the test's own comparisons. It may exceed 1. Counts that are too
  // even must not make it small, since ranks have equal counts by construction.
  double p_value;
  // As v1::PredictionFindings::StreamTest::detail.
  std::string detail;
  // Defects that need a minimum stream length, in symbols, whether or not this stream has it.
  std::vector<std::pair<std::string, uint64_t>> required_lengths = {};
};

// Returns nullopt if the test does not apply to the stream's symbol size or length. Tests run concurrently.
using StreamTest = std::optional<StreamTestOutcome>(const StreamTestInput& input);

// Detects a bit of a word that is 1 too often or too rarely.
StreamTest TestBitBias;
// Detects a bit whose frequency varies between parts of the stream: a temporary bias, or dependent words.
StreamTest TestDispersion;
// Detects a source that is stuck on one bit, symbol or word.
StreamTest TestLongestRun;
// Detects a value of a narrow word, or of a byte of a wide word, that is missing, too rare or too frequent.
StreamTest TestValueCounts;
// Detects a value of a wide word that is too frequent.
StreamTest TestFrequentWord;
// Detects words that are all congruent modulo some number.
StreamTest TestCommonFactor;

// Returns the counts of 0 and 1 at each bit of the words of `view` that lie in `segments`.
FieldCounts CountBitValues(const SymbolStream& stream, const WordView& view,
                           std::span<const IndexRange> segments);

// Returns the most significantly biased bit, which is also the one that TestBitBias reports.
v1::PredictionFindings::Bias FindBias(const StreamTestInput& input);

// Returns whether TestValueCounts keeps a count for each value of the view's `word_count` words.
// TestFrequentWord covers the other views.
bool HasFullHistogram(const WordView& view, uint64_t word_count);

}  // namespace discern
