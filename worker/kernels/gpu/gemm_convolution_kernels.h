// The kernels that prepare the operands of GemmConvolution's matrix products.
#pragma once

#include <array>

#include "worker/kernels/gpu/divisor.h"
#include "worker/kernels/gpu/float8.h"
#include "worker/kernels/gpu/specialize.h"
#include "worker/kernels/norm_channels.h"

namespace discern {

// Maps between the input and output positions that each kernel index connects.
struct ConvolutionGeometry {
  int input_positions = 1;
  int output_positions = 1;
  int kernel_size = 1;
  int stride = 1;
  int dilation = 1;
  int left_padding = 0;
  bool circular = false;

  // GetInputPosition and GetOutputPosition return a negative value if there is no such position.
  DISCERN_INLINE int GetInputPosition(int output_position, int kernel_index) const {
    const int position = Wrap(output_position * stride + kernel_index * dilation - left_padding);
    return position < input_positions ? position : -1;
  }
  DISCERN_INLINE int GetOutputPosition(int input_position, int kernel_index) const {
    int position = Wrap(input_position + left_padding - kernel_index * dilation);
    if (stride != 1) position = position % stride == 0 ? position / stride : -1;
    return position < output_positions ? position : -1;
  }

  DISCERN_INLINE int Wrap(int position) const {
    if (!circular) return position;
    return position + (position < 0 ? input_positions : position >= input_positions ? -input_positions : 0);
  }
};

// Arranges a sample's positions in slots, so that each row of the matrix product reads kernel_size adjacent
// slots. With `overlap`, each row starts one slot after the previous row, and no position is stored twice.
struct Im2ColLayout {
  int positions;
  int slot_count = positions;
  bool overlap = true;
  // Used only with `overlap`.
  int left_padding = 0;
  // Used only without `overlap`. `reversed` selects the convolution that computes the input's gradient.
  ConvolutionGeometry geometry = {};
  bool reversed = false;

  // Returns the position that `slot` holds, or a negative value for padding.
  DISCERN_INLINE int GetPosition(int slot) const {
    if (overlap) return slot - left_padding < positions ? slot - left_padding : -1;
    const int row = slot / geometry.kernel_size;
    const int kernel_index = slot % geometry.kernel_size;
    return reversed ? geometry.GetOutputPosition(row, geometry.kernel_size - 1 - kernel_index)
                    : geometry.GetInputPosition(row, kernel_index);
  }
};

// Writes `source` to `to` in `layout`. A source is a functor from a TensorIndex to the Float8 that starts
// there. For MapRows, with a row for each slot. Slots after the last sample are set to zero.
template <class Source>
struct Im2ColKernel {
  static constexpr bool kHasVariants = true;
  static constexpr int kUnrollFactor = GetUnrollFactor<Source>();

  Source source;
  Im2ColLayout layout;
  Divisor slot_count;
  int sample_count;
  TensorView to;

  template <class Visit>
  void Specialize(const Visit& visit) const {
    discern::Specialize(source, [&]<class Variant>(const Variant& variant) {
      visit(Im2ColKernel<Variant>{variant, layout, slot_count, sample_count, to});
    });
  }

  DISCERN_INLINE Float8 Compute(int row, int channel) const {
    const auto [sample, slot] = slot_count.Divide(row);
    const int position = layout.GetPosition(slot);
    const bool exists = sample < sample_count && position >= 0;
    // For padding, load a valid index and discard the value, so that no branch separates the rows' loads.
    const Float8 value = source({exists ? sample : 0, exists ? position : 0, channel});
    return MapLanes([=](float x) { return exists ? x : 0; }, value);
  }
  DISCERN_INLINE void Store(int row, int channel, const Float8& value) const {
    const auto [sample, slot] = slot_count.Divide(row);
    to.Store({sample, slot, channel}, value);
  }
};

// A source for Im2ColKernel that returns first + second, or `first` if `second` is absent.
template <bool kIsAlignedBf16 = false>
struct SumSource {
  static constexpr bool kHasVariants = true;
  static constexpr int kUnrollFactor = kIsAlignedBf16 ? 4 : 1;

  TensorView first;
  TensorView second = {};

  template <class Visit>
  void Specialize(const Visit& visit) const {
    if (first.IsAlignedBf16() && second.IsAlignedBf16()) return visit(SumSource<true>{first, second});
    visit(SumSource<false>{first, second});
  }

  DISCERN_INLINE Float8 operator()(TensorIndex index) const {
    if constexpr (kIsAlignedBf16)
      return first.AsAlignedBf16().Load(index) + second.AsAlignedBf16().LoadOrZero(index);
    return second.exists() ? first.Load(index) + second.Load(index) : first.Load(index);
  }
};

// The shape of a convolution kernel as a matrix. Its output channels, and each group of its input channels,
// are padded with zeros to a multiple of the vector width.
struct PackedShape {
  int kernel_size;
  // More than 1 only for a dense layer that reads several positions, each of which is a group.
  int groups;
  int group_inputs;
  int output_channels;

  constexpr int rows_per_kernel_index() const { return groups * RoundUpToVectorWidth(group_inputs); }
  constexpr int rows() const { return kernel_size * rows_per_kernel_index(); }
  constexpr int columns() const { return RoundUpToVectorWidth(output_channels); }
  constexpr int64_t size() const { return int64_t{rows()} * columns(); }

  // Returns the row of the unpacked kernel that packed `row` holds, or a negative value for padding.
  DISCERN_INLINE int GetKernelRow(int row) const {
    const int group = row / RoundUpToVectorWidth(group_inputs);
    const int input = row % RoundUpToVectorWidth(group_inputs);
    return input < group_inputs ? group * group_inputs + input : -1;
  }
};

// Packs several blocks' weights in one launch. It has an index for each packed vector.
struct PackWeightsKernel {
  struct Job {
    PackedShape shape;
    const float* kernel;
    // `packed` is [rows, columns]. `reversed`, which may be absent, is [kernel indices from last to first,
    // columns, rows per kernel index].
    TensorView packed;
    TensorView reversed;
    // One past this job's last index.
    int end;
  };
  // The arguments of a CUDA kernel are limited to 4 KiB.
  std::array<Job, 32> jobs;

  DISCERN_INLINE void operator()(int64_t index) const {
    const Job* job = jobs.data();
    int begin = 0;
    while (index >= job->end) begin = job++->end;
    const PackedShape& shape = job->shape;
    const int vector_index = static_cast<int>(index) - begin;
    const int row = vector_index / (shape.columns() / kVectorWidth);
    const int column = vector_index % (shape.columns() / kVectorWidth) * kVectorWidth;
    const int kernel_row = shape.GetKernelRow(row);
    const Float8 values = LoadVector(job->kernel + int64_t{kernel_row} * shape.output_channels + column,
                                     shape.output_channels - column, /*is_aligned=*/false, kernel_row >= 0);
    job->packed.Store({row, 0, column}, values);
    if (!job->reversed.exists()) return;
    for (int i = 0; i < kVectorWidth; ++i)
      job->reversed.Put({shape.kernel_size - 1 - row / shape.rows_per_kernel_index(), column + i,
                         row % shape.rows_per_kernel_index()},
                        values[i]);
  }
};

// Adds the partitions' gradients of a packed kernel, and writes them to the unpacked `gradient`. For SumRows,
// with a row for each partition and a channel for each packed value.
struct SumWeightGradientsKernel {
  PackedShape shape;
  TensorView partial_sums;
  float* gradient;

  DISCERN_INLINE Float8Pair ComputeTerms(int partition, int channel) const {
    return {partial_sums.Load({partition, 0, channel}), {}};
  }
  DISCERN_INLINE void Finish(int channel, Moments sums) const {
    const int row = shape.GetKernelRow(channel / shape.columns());
    const int column = channel % shape.columns();
    if (row >= 0 && column < shape.output_channels)
      gradient[int64_t{row} * shape.output_channels + column] = static_cast<float>(sums.first);
  }
};

}  // namespace discern
