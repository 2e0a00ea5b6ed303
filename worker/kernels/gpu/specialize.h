// Selects the compiled variant of a kernel that matches its run-time arguments.
#pragma once

#include "common/ciphers/word.h"

#ifdef __CUDA_ARCH__
#define DISCERN_PRAGMA(text) _Pragma(#text)
// Precedes a loop whose loads should overlap on a GPU.
#define DISCERN_UNROLL(factor) DISCERN_PRAGMA(unroll factor)
#else
#define DISCERN_UNROLL(factor)
#endif

namespace discern {

// Calls visit(variant) once. A kernel that declares kHasVariants selects the variant in its own Specialize
// method. Any other kernel is passed unchanged.
template <class Kernel, class Visit>
void Specialize(const Kernel& kernel, const Visit& visit) {
  if constexpr (requires { Kernel::kHasVariants; }) {
    kernel.Specialize(visit);
  } else {
    visit(kernel);
  }
}

// Returns how many rows a GPU thread computes before it stores the first, so that their loads overlap.
template <class Kernel>
constexpr int GetUnrollFactor() {
  if constexpr (requires { Kernel::kUnrollFactor; }) {
    return Kernel::kUnrollFactor;
  } else {
    return 1;
  }
}

// Calls consume(row, compute(row)) for every `stride`-th row from `first` to before `end`.
template <int kUnrollFactor, class Compute, class Consume>
DISCERN_INLINE void ForEachRow(int first, int end, int stride, const Compute& compute,
                               const Consume& consume) {
  int row = first;
  if constexpr (kUnrollFactor > 1) {
    DISCERN_UNROLL(1)
    for (; row + (kUnrollFactor - 1) * stride < end; row += kUnrollFactor * stride) {
      decltype(compute(0)) values[kUnrollFactor];
      DISCERN_UNROLL(kUnrollFactor)
      for (int i = 0; i < kUnrollFactor; ++i) values[i] = compute(row + i * stride);
      DISCERN_UNROLL(kUnrollFactor)
      for (int i = 0; i < kUnrollFactor; ++i) consume(row + i * stride, values[i]);
    }
  }
  DISCERN_UNROLL(1)
  for (; row < end; row += stride) consume(row, compute(row));
}

}  // namespace discern
