// Computes the statistics of a prediction experiment's test.
#pragma once

#include "discern/v1/result.pb.h"
#include "worker/kinds/prediction/bit_error_counts.h"
#include "worker/kinds/prediction/repeated_runs.h"

namespace discern {

// The errors of the selected predictor on the test part of the stream.
struct PredictorTestCounts {
  // The words that it predicts.
  const WordView& view;
  BitErrorCounts all;
  // Excludes the words for which RepeatedRuns::IsSeen is true.
  BitErrorCounts unseen;
};

// Runs the whole-stream tests, and sets `result.test`, `result.overlap`, and all fields of
// `result.prediction` except `winner` and `predictors`.
void ReportFindings(const SymbolStream& stream, const PredictorTestCounts& test_counts,
                    const RepeatedRuns& repeats, double alpha, v1::Result& result);

}  // namespace discern
