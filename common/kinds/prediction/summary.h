// The text that describes a prediction's result.
#pragma once

#include <string>
#include <string_view>

#include "discern/v1/result.pb.h"

namespace discern {

// The fraction of alpha for the test of the selected predictor. The whole-stream tests get the remainder.
inline constexpr double kWinnerAlphaFraction = 0.5;

// The name of the whole-stream test whose outcome is also in v1::PredictionFindings::bias.
inline constexpr std::string_view kBitBiasTestName = "bit bias";

// Implements Kind::summarize.
void SummarizePrediction(v1::Result& result);

// Returns the name of `predictor`, and what it found.
std::string DescribePredictor(const v1::PredictionFindings::Predictor& predictor);

// Returns a clause such as "bit 3 is 1 in 0.5120 of 1,000 bytes, against 0.5000 for a uniform source".
std::string DescribeBias(const v1::PredictionFindings::Bias& bias);

// Returns a clause on the longest repeated block, which must exist, and on how much of the stream repeats.
std::string DescribeRepeats(const v1::Result& result);

// Returns "1,000 32-bit words", "1,000 bytes" or "1,000 bits".
std::string FormatWordCount(uint64_t count, uint32_t word_bits);

}  // namespace discern
