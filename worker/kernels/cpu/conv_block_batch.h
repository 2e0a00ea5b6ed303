#pragma once

#include <optional>

#include "worker/kernels/cpu/batch_norm.h"
#include "worker/kernels/cpu/thread_buffers.h"
#include "worker/kernels/cpu/tiling.h"

namespace discern::cpu {

// One convolution block's state for one batch, and the operations that it applies to a range of rows. A
// subclass in conv_block_types.h implements each ConvBlockType. T is float or Bf16. The const methods may be
// called concurrently for disjoint rows.
//
// z is the input of the block's batch norm. Every activation is non-decreasing, and batch norm is a
// multiply-add whose sign is known in advance. Pooling can therefore select from z itself, and the norm and
// the activation process only the selected values.
template <class T>
class ConvBlockBatch {
 public:
  virtual ~ConvBlockBatch() = default;

  // The values per sample of the block's output.
  int64_t output_columns() const { return output_positions_ * config.output_channels; }
  const float* kernel() const { return weights.kernel.const_data_ptr<float>(); }

  // Returns the rows per tile: few enough that a tile stays in the L1 cache, but enough that the sums of the
  // kernel's gradient have long inner loops.
  int64_t GetTileRows() const {
    constexpr int64_t kTilePositions = 256;
    constexpr int64_t kMaxTileRows = 128;
    const int64_t rows = kTilePositions / shape.output_positions / kSubtileRows * kSubtileRows;
    return std::clamp<int64_t>(rows, kSubtileRows, shape.is_large() ? kLargeTileRows<T> : kMaxTileRows);
  }

  // The forward pass.

  // Writes z for the rows of `convolution`.
  virtual void ComputeZ(const Convolution<T>& convolution, T* out, Prefetcher& prefetcher) const = 0;

  // As ComputeZ, and adds z - pivot and its square to `sums`.
  virtual void ComputeZWithMoments(const Convolution<T>& convolution, T* out, const float* pivot,
                                   MomentSums sums, Prefetcher& prefetcher) const = 0;

  // Writes the value of `z_rows` that each pooling window selects.
  void Pool(int64_t row_count, const T* z_rows, T* out) const {
    passes.pool(config, row_count, z_rows,
                config.has_batch_norm ? weights.scale.const_data_ptr<float>() : nullptr, out);
  }

  // Writes dropout(activation(norm(pooled_rows))) + skip. `skip` may be null, or equal to `out`.
  void ComputeOutput(RowRange rows, const T* pooled_rows, const T* skip, T* out) const {
    if (dropout.rate == 0)
      return passes.activate(GetTileSize(rows), pooled_rows, norm_activation(), skip, out);
    T* undropped = GetThreadBuffer<T>(BufferId::kUndropped, rows.count * output_columns());
    passes.activate(GetTileSize(rows), pooled_rows, norm_activation(), nullptr, undropped);
    passes.drop(rows.count * output_columns(), dropout.Advance(rows.first * output_columns()), undropped,
                skip, out);
  }

  // Runs the whole block for inference. Its thread buffers have `buffer_size` elements.
  virtual void Infer(const Convolution<T>& convolution, const T* skip, T* out, int64_t buffer_size) const {
    T* z_rows = GetThreadBuffer<T>(BufferId::kConvolved, buffer_size);
    Prefetcher empty_prefetcher;  // NOLINT(misc-const-correctness): the convolution modifies it.
    ComputeZ(convolution, z_rows, empty_prefetcher);
    T* pooled_rows = config.has_pooling() ? GetThreadBuffer<T>(BufferId::kPooled, buffer_size) : z_rows;
    if (config.has_pooling()) Pool(convolution.rows, z_rows, pooled_rows);
    ComputeOutput({0, convolution.rows}, pooled_rows, skip, out);
  }

  // The backward pass, which needs `output_gradient`.

  // Adds to the sums that BatchNorm::Backward takes.
  void AddGradientMoments(RowRange rows, MomentSums sums) const {
    passes.add_gradient_moments(GetTileSize(rows), GetUndroppedGradient(rows), pooled[rows],
                                norm_activation(), sums);
  }

  // If g is the output's gradient wherever gate(z) > 0, and 0 elsewhere, returns that gate. The next block's
  // backward convolution can then do the work of AddGradientMoments.
  virtual std::optional<Affine> GetReluGate() const = 0;

  // Writes the gradient of the convolution's result to `dconvolved`. `x` is the block's input for `rows`, and
  // `correction` is the result of BatchNorm::Backward. A block that adds its input writes the gradient of
  // that skip connection to `dx` unless it is null. One with a bias before its norm adds to `dbias`.
  virtual void ComputeConvolutionGradient(RowRange rows, const T* x, Affine correction, T* dx, T* dconvolved,
                                          ChannelSums& dbias) const = 0;

  const TilePasses<T>& passes = GetTilePasses<T>();
  const TileConvolutions<T>& convolutions = GetTileConvolutions<T>();
  const ConvBlock weights;
  const ConvBlockConfig config;
  const ConvolutionShape shape;
  const Dropout dropout;
  BatchNorm norm;
  // Absent if the input is recomputed from the previous block instead of stored.
  Matrix<T> input;
  Matrix<T> z;
  // The values of `z` that pooling selected. Without pooling, it is `z`.
  Matrix<T> pooled;
  Matrix<T> output_gradient;

 protected:
  ConvBlockBatch(const ConvBlock& block, Dropout block_dropout, Activation activation_after_norm)
      : weights(block),
        config(block.config),
        shape(config),
        dropout(block_dropout),
        activation_after_norm_(activation_after_norm) {}

  // The size of `rows` of the output, as a matrix with a row for each position and a column for each channel.
  TileSize GetTileSize(RowRange rows) const {
    return {rows.count * output_positions_, config.output_channels};
  }
  NormActivation norm_activation() const { return {norm.affine(), activation_after_norm_}; }

  // Returns the gradient of the dropout's input. It is valid until this thread's next use of kUndropped.
  const T* GetUndroppedGradient(RowRange rows) const {
    if (dropout.rate == 0) return output_gradient[rows];
    T* gradient = GetThreadBuffer<T>(BufferId::kUndropped, rows.count * output_columns());
    passes.drop(rows.count * output_columns(), dropout.Advance(rows.first * output_columns()),
                output_gradient[rows], nullptr, gradient);
    return gradient;
  }

 private:
  const Activation activation_after_norm_;
  const int64_t output_positions_ = config.output_positions();
};

}  // namespace discern::cpu
