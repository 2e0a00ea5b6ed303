#pragma once

#include "discern/v1/result.pb.h"
#include "worker/kinds/prediction/repeated_runs.h"

namespace discern {

// Runs every whole-stream test, and sets `bias`, `stream_tests` and `length_requirements` of `findings`. The
// tests together get `alpha_fraction` of `alpha`. Returns the minimum corrected p-value, which is to be
// compared with `alpha`.
double RunStreamTests(const SymbolStream& stream, const RepeatedRuns& repeats, double alpha,
                      double alpha_fraction, v1::PredictionFindings& findings);

}  // namespace discern
