// Batch norm needs the whole batch, so training makes one forward and one backward pass over the batch for
// each block. All other work is fused into those passes while a tile is in cache: only z, the input of each
// norm, is written to memory, and activations are recomputed from it when needed. For a given thread count,
// every sum is always accumulated in the same order.

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>

#include "worker/kernels/cpu/conv_block_types.h"
#include "worker/kernels/cpu/layers.h"
#include "worker/kernels/differentiable_layer.h"

namespace discern::cpu {
namespace {

// Consecutive convolution blocks applied to one batch. Its inputs are those of ListDifferentiableInputs.
template <class T>
class CpuConvStack : public DifferentiableLayer {
 public:
  CpuConvStack(const at::Tensor& x, std::span<const ConvBlock> blocks, const ForwardOptions& options)
      : row_count_(x.size(0)), type_(x.scalar_type()), momentum_(options.momentum), tiling_(row_count_) {
    blocks_.reserve(blocks.size());
    int64_t columns = x.size(1);
    for (int64_t i = 0; i < std::ssize(blocks); ++i) {
      const Block& block = *blocks_.emplace_back(
          MakeConvBlockBatch<T>(blocks[i], options.GetDropout(i, blocks[i].config.dropout)));
      TORCH_CHECK(block.weights.kernel.is_contiguous() && block.shape.input_columns() == columns);
      TORCH_CHECK(i == 0 || block.config.input_channels % blocks_[i - 1]->config.output_channels == 0);
      TORCH_CHECK(block.config.output_channels % kRowsPerGroup<T> == 0);
      max_columns_ = std::max({max_columns_, columns, block.shape.output_columns()});
      columns = block.output_columns();
      TORCH_CHECK(!block.config.ends_residual_block || (i > 0 && !blocks_[i - 1]->config.adds_input &&
                                                        blocks_[i - 1]->shape.input_columns() == columns));
    }
    blocks_[0]->input = Matrix<T>(x);
  }

  // Returns the output for inference, which uses the running statistics.
  at::Tensor Infer() {
    std::vector<at::Tensor> packed_kernels;
    for (const std::unique_ptr<Block>& block : blocks_) {
      block->norm = BatchNorm::FromRunningStatistics(block->weights);
      packed_kernels.push_back(at::empty({CountPackedWords<T>(block->shape)}, at::kFloat));
      PackKernel<T>(block->shape, block->kernel(), packed_kernels.back().data_ptr<float>());
    }
    const Matrix<T> y = AllocateMatrix(blocks_.back()->output_columns());
    const int64_t buffer_size = kInferenceTileRows * max_columns_;
    // No block waits for batch statistics, so each tile passes through all blocks while it is in cache.
    tiling_.ParallelForTiles(
        kInferenceTileRows, [&](int64_t /*partition*/, const std::vector<RowRange>& tiles) {
          const std::array<T*, 2> outputs = {GetThreadBuffer<T>(BufferId::kInput, buffer_size),
                                             GetThreadBuffer<T>(BufferId::kOtherInput, buffer_size)};
          for (const RowRange tile : tiles) {
            const T* previous_input = nullptr;
            const T* input = blocks_[0]->input[tile];
            for (size_t i = 0; i < blocks_.size(); ++i) {
              const Block& block = *blocks_[i];
              T* out = i + 1 == blocks_.size() ? y[tile] : outputs[i % 2];
              block.Infer({block.shape, tile.count, input, packed_kernels[i].const_data_ptr<float>()},
                          block.config.ends_residual_block ? previous_input : nullptr, out, buffer_size);
              previous_input = std::exchange(input, out);
            }
          }
        });
    return y.tensor();
  }

  // Returns the output for training, and updates the running statistics.
  at::Tensor Forward() override {
    for (size_t i = 0; i < blocks_.size(); ++i) ForwardBlock(i);
    const Matrix<T> y = AllocateMatrix(blocks_.back()->output_columns());
    tiling_.ParallelForTiles(kElementwiseTileRows,
                             [&](int64_t /*partition*/, const std::vector<RowRange>& tiles) {
                               for (const RowRange tile : tiles)
                                 ComputeOutput(blocks_.size() - 1, tile, y[tile]);
                             });
    return y.tensor();
  }

  std::vector<at::Tensor> Backward(const at::Tensor& dy, bool needs_input_gradient) override {
    Block& last = *blocks_.back();
    last.output_gradient = Matrix<T>(dy);
    std::vector<ChannelSums> moments(tiling_.partition_count());
    tiling_.ParallelForTiles(
        kElementwiseTileRows, [&](int64_t partition, const std::vector<RowRange>& tiles) {
          ChannelSums& sums = moments[partition] = ChannelSums(last.config.output_channels);
          for (const RowRange tile : tiles)
            sums.AddTile([&](MomentSums tile_sums) { last.AddGradientMoments(tile, tile_sums); });
        });

    // Collected in reverse order.
    std::vector<at::Tensor> gradients;
    Matrix<T> dx;
    for (size_t i = blocks_.size(); i-- > 0;) {
      dx = i > 0 || needs_input_gradient ? GetInputGradientStorage(*blocks_[i]) : Matrix<T>();
      if (i > 0) blocks_[i - 1]->output_gradient = dx;
      BackwardBlock(i, dx, moments, gradients);
    }
    gradients.push_back(dx.tensor());
    std::ranges::reverse(gradients);
    return gradients;
  }

 private:
  using Block = ConvBlockBatch<T>;

  static constexpr int64_t kInferenceTileRows = 32;
  // For the passes that have no convolution.
  static constexpr int64_t kElementwiseTileRows = 128;

  // Whether the next block adds block i's input to its output.
  bool StartsResidualBlock(size_t i) const {
    return i + 1 < blocks_.size() && blocks_[i + 1]->config.ends_residual_block;
  }

  Matrix<T> AllocateMatrix(int64_t columns) const {
    return Matrix<T>(at::empty({row_count_, columns}, type_));
  }

  // Reuses z if it has the input's size. A tile of z is no longer needed, and is still in cache, when the
  // input's gradient for that tile is written.
  Matrix<T> GetInputGradientStorage(const Block& block) const {
    const int64_t columns = block.shape.input_columns();
    return columns == block.shape.output_columns() ? block.z : AllocateMatrix(columns);
  }

  // Returns `tile` of block i's input. If the input is not stored, it is recomputed into `buffer`.
  const T* GetInput(size_t i, RowRange tile, T* buffer) const {
    return blocks_[i]->input.exists() ? blocks_[i]->input[tile] : ComputeOutput(i - 1, tile, buffer);
  }

  // Computes `tile` of block i's output from its stored `pooled` values. Returns `out`.
  const T* ComputeOutput(size_t i, RowRange tile, T* out) const {
    const Block& block = *blocks_[i];
    ForEachSubtile(tile, [&](RowRange subtile, int64_t row_offset) {
      T* subtile_out = out + row_offset * block.output_columns();
      block.ComputeOutput(subtile, block.pooled[subtile],
                          block.config.ends_residual_block ? GetInput(i - 1, subtile, subtile_out) : nullptr,
                          subtile_out);
    });
    return out;
  }

  // Adds the memory that GetInput reads to `prefetcher`.
  void PrefetchInput(size_t i, RowRange tile, Prefetcher& prefetcher) const {
    if (blocks_[i]->input.exists()) {
      blocks_[i]->input.Prefetch(tile, prefetcher);
    } else {
      PrefetchOutput(i - 1, tile, prefetcher);
    }
  }

  // Adds the memory that ComputeOutput reads to `prefetcher`.
  void PrefetchOutput(size_t i, RowRange tile, Prefetcher& prefetcher) const {
    blocks_[i]->pooled.Prefetch(tile, prefetcher);
    if (blocks_[i]->config.ends_residual_block) PrefetchInput(i - 1, tile, prefetcher);
  }

  // Sets block i's `z`, `pooled` and `norm` for the whole batch.
  void ForwardBlock(size_t i) {
    Block& block = *blocks_[i];
    // In a chain of residual blocks, recomputing an input would recurse through the whole chain.
    const bool stores_input = i > 0 && blocks_[i - 1]->config.ends_residual_block && StartsResidualBlock(i);
    if (stores_input) block.input = AllocateMatrix(block.shape.input_columns());
    block.z = AllocateMatrix(block.shape.output_columns());
    block.pooled = block.config.has_pooling() ? AllocateMatrix(block.output_columns()) : block.z;
    std::vector<ChannelSums> moments(tiling_.partition_count());
    tiling_.ParallelForTiles(block.GetTileRows(), [&](int64_t partition, const std::vector<RowRange>& tiles) {
      moments[partition] = ForwardPartition(i, tiles, stores_input);
    });
    block.norm = BatchNorm::FromBatch(block.weights, ChannelSums::Sum(moments),
                                      row_count_ * block.shape.output_positions, momentum_);
  }

  // Writes block i's `z` and `pooled` for one thread's `tiles`, and its `input` if `stores_input`. Returns
  // the sums of z and z^2.
  ChannelSums ForwardPartition(size_t i, const std::vector<RowRange>& tiles, bool stores_input) const {
    const Block& block = *blocks_[i];
    const float* packed_kernel = PackKernel<T>(block.shape, block.kernel());
    T* input_buffer = GetThreadBuffer<T>(BufferId::kInput, block.GetTileRows() * block.shape.input_columns());
    ChannelSums sums(block.config.output_channels);
    // Sums of squares in float would lose a variance that is small relative to the mean, so each channel's
    // first z is subtracted as a pivot. In bf16, rounding z has already lost such a variance.
    std::vector<float> pivot;
    int64_t summed_row_count = 0;
    ForEachTileWithNext(tiles, [&](RowRange tile, RowRange next) {
      Prefetcher prefetcher;
      PrefetchInput(i, next, prefetcher);
      if (stores_input) PrefetchOutput(i - 1, next, prefetcher);
      block.z.Prefetch(next, prefetcher);
      const T* x =
          stores_input ? ComputeOutput(i - 1, tile, block.input[tile]) : GetInput(i, tile, input_buffer);
      const Convolution<T> convolution = {block.shape, tile.count, x, packed_kernel};
      if (block.config.has_batch_norm) {
        if constexpr (std::is_same_v<T, float>) {
          if (pivot.empty()) {
            Prefetcher empty_prefetcher;  // NOLINT(misc-const-correctness): the convolution modifies it.
            block.ComputeZ({block.shape, 1, x, packed_kernel}, block.z[tile], empty_prefetcher);
            pivot.assign(block.z[tile], block.z[tile] + block.config.output_channels);
          }
        }
        sums.AddTile([&](MomentSums tile_sums) {
          block.ComputeZWithMoments(convolution, block.z[tile], pivot.data(), tile_sums, prefetcher);
        });
        summed_row_count += tile.count;
      } else {
        block.ComputeZ(convolution, block.z[tile], prefetcher);
      }
      if (block.config.has_pooling()) block.Pool(tile.count, block.z[tile], block.pooled[tile]);
    });
    if (!pivot.empty()) sums.AddPivot(pivot.data(), summed_row_count * block.shape.output_positions);
    return sums;
  }

  // Appends the gradients of block i's weights to `gradients`, in reverse order, and writes the gradient of
  // its input to `dx` if that exists. `moments` has each partition's sums for BatchNorm::Backward: on entry
  // for this block, and on return for the previous one.
  void BackwardBlock(size_t i, const Matrix<T>& dx, std::vector<ChannelSums>& moments,
                     std::vector<at::Tensor>& gradients) {
    Block& block = *blocks_[i];
    const int64_t channel_count = block.config.output_channels;
    const auto add_gradient = [&] {
      return gradients.emplace_back(at::empty({channel_count}, at::kFloat)).template data_ptr<float>();
    };
    float* bias_gradient = block.config.has_bias_before_norm() ? add_gradient() : nullptr;
    float* scale_gradient = block.config.has_batch_norm ? add_gradient() : nullptr;
    float* shift_gradient = add_gradient();
    const Affine correction = block.norm.Backward(ChannelSums::Sum(moments), scale_gradient, shift_gradient);

    std::vector<ChannelSums> bias_sums(tiling_.partition_count());
    gradients.push_back(tiling_.ParallelReduceTiles(
        block.GetTileRows(), block.weights.kernel.sizes(),
        [&](int64_t partition, const std::vector<RowRange>& tiles, float* kernel_gradient) {
          if (bias_gradient != nullptr) bias_sums[partition] = ChannelSums(channel_count);
          moments[partition] =
              BackwardPartition(i, tiles, correction, dx, kernel_gradient, bias_sums[partition]);
        }));
    if (bias_gradient == nullptr) return;
    const ChannelSums total = ChannelSums::Sum(bias_sums);
    for (int64_t channel = 0; channel < channel_count; ++channel)
      bias_gradient[channel] = static_cast<float>(total[channel].first);
  }

  // For one thread's `tiles` of block i, adds to `kernel_gradient` and `dbias`, and writes `dx` if it exists.
  // Returns the previous block's sums for BatchNorm::Backward.
  ChannelSums BackwardPartition(size_t i, const std::vector<RowRange>& tiles, Affine correction,
                                const Matrix<T>& dx, float* kernel_gradient, ChannelSums& dbias) const {
    const Block& block = *blocks_[i];
    const Block* previous = i > 0 ? blocks_[i - 1].get() : nullptr;
    const std::optional<Affine> relu_gate = previous != nullptr ? previous->GetReluGate() : std::nullopt;
    // The gradient that reaches the input through a skip connection. With `adds_input`,
    // ComputeConvolutionGradient writes it to `dx`.
    const Matrix<T> skip_gradient = StartsResidualBlock(i)    ? blocks_[i + 1]->output_gradient
                                    : block.config.adds_input ? dx
                                                              : Matrix<T>();
    const ConvolutionShape reversed = block.shape.MakeReversed();
    const float* packed_kernel = dx.exists() ? PackReversedKernel<T>(reversed, block.kernel()) : nullptr;
    const int64_t x_columns = block.shape.input_columns();
    const int64_t z_columns = block.shape.output_columns();
    T* input_buffer = GetThreadBuffer<T>(BufferId::kInput, kSubtileRows * x_columns);
    T* dconvolved = GetThreadBuffer<T>(BufferId::kGradient, block.GetTileRows() * z_columns);
    float* dconvolved_grouped = GetGroupedBuffer<T>(BufferId::kGrouped, block.GetTileRows(), z_columns);
    float* x_grouped = GetGroupedBuffer<T>(BufferId::kGroupedInput, block.GetTileRows(), x_columns);
    ChannelSums sums(previous != nullptr ? previous->config.output_channels : 0);

    ForEachTileWithNext(tiles, [&](RowRange tile, RowRange next) {
      ForEachSubtile(tile, [&](RowRange subtile, int64_t row_offset) {
        const T* x = GetInput(i, subtile, input_buffer);
        block.passes.group_rows({subtile.count, x_columns}, x,
                                x_grouped + CountRowGroups<T>(row_offset) * ComputePitch(x_columns));
        T* subtile_gradient = dconvolved + row_offset * z_columns;
        block.ComputeConvolutionGradient(subtile, x, correction, dx[subtile], subtile_gradient, dbias);
        block.passes.group_rows({subtile.count, z_columns}, subtile_gradient,
                                dconvolved_grouped + CountRowGroups<T>(row_offset) * ComputePitch(z_columns));
      });

      Prefetcher prefetcher(/*product_count=*/dx.exists() ? 2 : 1);
      block.output_gradient.Prefetch(next, prefetcher);
      block.z.Prefetch(next, prefetcher);
      if (block.config.has_pooling()) block.pooled.Prefetch(next, prefetcher);
      PrefetchInput(i, next, prefetcher);
      if (block.input.exists() && previous != nullptr) previous->pooled.Prefetch(next, prefetcher);
      if (!block.config.adds_input) skip_gradient.Prefetch(next, prefetcher);
      if (x_columns != z_columns) dx.Prefetch(next, prefetcher);
      block.convolutions.add_kernel_gradient(block.shape, tile.count, x_grouped, dconvolved_grouped,
                                             kernel_gradient, prefetcher);
      if (!dx.exists()) return;
      const Convolution<T> convolution = {reversed, tile.count, dconvolved, packed_kernel};
      sums.AddTile([&](MomentSums tile_sums) {
        if (relu_gate) {
          return block.convolutions.convolve_with_gradient_moments(
              convolution, skip_gradient[tile], dx[tile],
              {previous->config.output_channels, previous->pooled[tile], *relu_gate, tile_sums}, prefetcher);
        }
        block.convolutions.convolve(convolution, skip_gradient[tile], dx[tile], prefetcher);
        if (previous != nullptr) previous->AddGradientMoments(tile, tile_sums);
      });
    });
    return sums;
  }

  const int64_t row_count_;
  const at::ScalarType type_;
  const double momentum_;
  std::vector<std::unique_ptr<Block>> blocks_;
  // The most values per sample in any block's input or z.
  int64_t max_columns_ = 0;
  Tiling tiling_;
};

// Appends an input channel of zeros to `x` and to the first block's kernel, since bf16 needs an even count.
at::Tensor ApplyWithPaddedInput(const at::Tensor& x, std::span<const ConvBlock> blocks,
                                const ForwardOptions& options) {
  std::vector<ConvBlock> padded(blocks.begin(), blocks.end());
  padded[0].kernel = at::constant_pad_nd(blocks[0].kernel, {0, 0, 0, 1});
  const int64_t channel_count = padded[0].config.input_channels++;
  return ApplyConvBlocks(at::constant_pad_nd(x.reshape({x.size(0), -1, channel_count}), {0, 1}).flatten(1),
                         padded, options);
}

}  // namespace

at::Tensor ApplyConvBlocks(const at::Tensor& x, std::span<const ConvBlock> blocks,
                           const ForwardOptions& options) {
  if (blocks.empty()) return x;
  if (x.scalar_type() == at::kBFloat16 && blocks[0].config.input_channels % 2 != 0)
    return ApplyWithPaddedInput(x, blocks, options);
  const at::Tensor input = x.contiguous();
  return DispatchElementType(x, [&]<class T>(T) {
    auto stack = std::make_unique<CpuConvStack<T>>(input, blocks, options);
    return options.training ? ApplyWithAutograd(std::move(stack), ListDifferentiableInputs(input, blocks))
                            : stack->Infer();
  });
}

}  // namespace discern::cpu
