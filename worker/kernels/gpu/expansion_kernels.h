#pragma once

#include <cmath>

#include "worker/kernels/gpu/float8.h"

namespace discern {

// Writes the values of ApplyExpansion to `to`. For MapRows, with a row for each sample.
struct ExpansionKernel {
  const double* x;
  bool fractions;
  TensorView to;

  DISCERN_INLINE Float8 Compute(int row, int channel) const {
    Float8 values;
    const auto first = static_cast<double>(channel);
    for (int i = 0; i < kVectorWidth; ++i) {
      const double multiple = x[row] * (first + (i + 1));
      values[i] = static_cast<float>(fractions ? multiple - trunc(multiple) : multiple);
    }
    return values;
  }
  DISCERN_INLINE void Store(int row, int channel, const Float8& values) const {
    to.Store({row, 0, channel}, values);
  }
};

}  // namespace discern
