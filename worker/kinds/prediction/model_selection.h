// Selects the best of the network and the classical predictors on validation data, and tests only that one.
#pragma once

#include "absl/functional/function_ref.h"
#include "common/kinds/prediction/samples.h"
#include "discern/v1/result.pb.h"

namespace discern {

// Returns the symbol that the network predicts for each of the first `sample_count` samples of `stream`.
using NetworkPredictFunction =
    absl::FunctionRef<std::vector<uint64_t>(RngStream stream, uint32_t sample_count)>;

// Sets `result.test`, `result.overlap` and `result.prediction`. `source` must have been made from `spec`.
// `predict_with_network` is called for the validation samples, and for the test samples if the network is
// selected.
void SelectAndTestPredictor(const v1::Spec& spec, const PredictionSource& source,
                            NetworkPredictFunction predict_with_network, v1::Result& result);

}  // namespace discern
