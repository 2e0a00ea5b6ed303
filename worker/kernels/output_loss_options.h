#pragma once

#include <cstdint>

namespace discern {

// Selects the loss of gpu::ComputeOutputLoss.
struct OutputLossOptions {
  enum class Loss : uint8_t {
    // kCrossEntropy and kSquaredError treat the output layer's result as log-odds.
    kCrossEntropy,
    kSquaredError,
    // Penalizes the distance within a pair, which should be 0 if the target is 1, and at least `margin` if it
    // is 0.
    kContrastive,
  };

  Loss loss;
  // Rows 2i and 2i + 1 form item i. Its features are their absolute difference, and its target is 1 if their
  // labels are equal.
  bool compares_pairs = false;
  float margin = 0;
};

}  // namespace discern
