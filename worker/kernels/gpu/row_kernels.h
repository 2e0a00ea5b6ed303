// The adapters with which launch.h implements MapRows and SumItems.
#pragma once

#include "worker/kernels/gpu/divisor.h"
#include "worker/kernels/gpu/float8.h"
#include "worker/kernels/gpu/specialize.h"
#include "worker/kernels/norm_channels.h"

namespace discern {

// The maximum number of rows per thread. They reuse the loads of their channels' coefficients.
inline constexpr int kMappedRows = 4;

// Adapts a kernel of MapRows to Launch. It has an index for each vector of the first `row_stride` rows, which
// also processes that vector in every `row_stride`-th row after it.
template <class Kernel>
struct RowMapper {
  static constexpr bool kHasVariants = true;

  Kernel kernel;
  int row_count;
  int row_stride;
  Divisor vectors_per_row;

  template <class Visit>
  void Specialize(const Visit& visit) const {
    discern::Specialize(kernel, [&]<class Variant>(const Variant& variant) {
      visit(RowMapper<Variant>{variant, row_count, row_stride, vectors_per_row});
    });
  }

  DISCERN_INLINE void operator()(int64_t index) const {
    const Divisor::Result first = vectors_per_row.Divide(static_cast<int>(index));
    const int channel = first.remainder * kVectorWidth;
    ForEachRow<GetUnrollFactor<Kernel>()>(
        first.quotient, row_count, row_stride, [&](int row) { return kernel.Compute(row, channel); },
        [&](int row, const Float8& value) { kernel.Store(row, channel, value); });
  }
};

// Adapts a kernel of SumItems to SumRows, with a row for each lane and a channel for each sum.
template <class Kernel>
struct ItemSummer {
  Kernel kernel;
  int lane_count;

  DISCERN_INLINE Float8Pair ComputeTerms(int lane, int channel) const {
    return {kernel.SumTerms(channel / kVectorWidth, lane, lane_count), {}};
  }
  DISCERN_INLINE void Finish(int channel, Moments sums) const {
    kernel.Finish(channel, static_cast<float>(sums.first));
  }
};

}  // namespace discern
