// Samples are independent, so each tile runs through all steps while the kernel stays in cache. A step is one
// matrix product, of its input concatenated with the previous step's output. `step` counts in processing
// order, which is last to first if the config has `is_reversed`.

#include <ATen/ops/empty.h>

#include "worker/kernels/cpu/layers.h"
#include "worker/kernels/cpu/thread_buffers.h"
#include "worker/kernels/cpu/tile_cells.h"
#include "worker/kernels/cpu/tiling.h"
#include "worker/kernels/differentiable_layer.h"

namespace discern::cpu {
namespace {

constexpr int64_t kTileRows = 64;

template <class T>
void CopyRows(TileSize tile, StridedRows<const T> from, StridedRows<T> to) {
  for (int64_t row = 0; row < tile.rows; ++row) std::copy_n(from[row], tile.columns, to[row]);
}

// ApplyLstm for one batch. Its inputs are x, the kernel and the bias.
template <class T>
class CpuLstm : public DifferentiableLayer {
 public:
  CpuLstm(const at::Tensor& x, const Lstm& lstm, bool training)
      : lstm_(lstm),
        config_(lstm.config),
        gate_shape_(
            {.input_channels = config_.input_channels + config_.cells, .output_channels = 4 * config_.cells}),
        row_count_(x.size(0)),
        training_(training),
        tiling_(row_count_),
        x_(x) {}

  at::Tensor Forward() override {
    // Inference stores nothing for a backward pass, so each partition reuses the storage of one tile.
    const int64_t stored_rows =
        (training_ ? row_count_ : tiling_.partition_count() * kTileRows) * config_.steps;
    gate_inputs_ = Matrix<T>(at::empty({stored_rows, gate_shape_.input_channels}, x_.tensor().scalar_type()));
    gates_ = Matrix<T>(at::empty({stored_rows, gate_shape_.output_channels}, x_.tensor().scalar_type()));
    states_ = Matrix<float>(at::empty({stored_rows, config_.cells}, at::kFloat));
    const Matrix<T> y(at::empty({row_count_, (config_.returns_sequence ? config_.steps : 1) * config_.cells},
                                x_.tensor().scalar_type()));
    tiling_.ParallelForTiles(kTileRows, [&](int64_t partition, const std::vector<RowRange>& tiles) {
      const float* packed = PackKernel<T>(gate_shape_, lstm_.kernel.const_data_ptr<float>());
      for (const RowRange tile : tiles)
        ForwardTile(tile, {training_ ? tile.first : partition * kTileRows, tile.count}, packed, y);
    });
    return y.tensor();
  }

  std::vector<at::Tensor> Backward(const at::Tensor& dy, bool needs_input_gradient) override {
    const Matrix<T> dx =
        needs_input_gradient ? Matrix<T>(at::empty(x_.tensor().sizes(), dy.scalar_type())) : Matrix<T>();
    const at::Tensor dbias = tiling_.ParallelReduceTiles(
        kTileRows, lstm_.bias.sizes(),
        [&](int64_t /*partition*/, const std::vector<RowRange>& tiles, float* sum) {
          const ConvolutionShape reversed = gate_shape_.MakeReversed();
          const float* packed = PackReversedKernel<T>(reversed, lstm_.kernel.const_data_ptr<float>());
          for (const RowRange tile : tiles) BackwardTile(tile, reversed, packed, Matrix<T>(dy), dx, sum);
        });
    return {dx.tensor(), ComputeKernelGradient(), dbias};
  }

 private:
  // One matrix product over all steps of all samples. BackwardTile must have run for every tile.
  at::Tensor ComputeKernelGradient() const {
    const int64_t input_size = gate_shape_.input_channels;
    const int64_t output_size = gate_shape_.output_channels;
    const auto add_tiles = [&](int64_t /*partition*/, const std::vector<RowRange>& tiles, float* sum) {
      float* gate_inputs = GetGroupedBuffer<T>(BufferId::kGroupedInput, kLargeTileRows<T>, input_size);
      float* dgates = GetGroupedBuffer<T>(BufferId::kGrouped, kLargeTileRows<T>, output_size);
      ForEachTileWithNext(tiles, [&](RowRange tile, RowRange next) {
        GetTilePasses<T>().group_rows({tile.count, input_size}, gate_inputs_[tile], gate_inputs);
        GetTilePasses<T>().group_rows({tile.count, output_size}, gates_[tile], dgates);
        Prefetcher prefetcher;
        gate_inputs_.Prefetch(next, prefetcher);
        gates_.Prefetch(next, prefetcher);
        GetTileConvolutions<T>().add_kernel_gradient(gate_shape_, tile.count, gate_inputs, dgates, sum,
                                                     prefetcher);
      });
    };
    return Tiling(row_count_ * config_.steps)
        .ParallelReduceTiles(kLargeTileRows<T>, lstm_.kernel.sizes(), add_tiles);
  }

  // Returns the rows of `gate_inputs_`, `gates_` and `states_` for one `step` of the tile that is stored at
  // `storage`.
  RowRange GetStoredRows(RowRange storage, int64_t step) const {
    return {storage.first * config_.steps + step * storage.count, storage.count};
  }

  // Returns the `width` columns of `matrix` that belong to `step`, for the rows of `tile`. `matrix` has
  // either every step or only the final one. In the second case, the data of earlier steps is null.
  StridedRows<T> GetStepSlice(const Matrix<T>& matrix, RowRange tile, int64_t step, int64_t width) const {
    const int64_t columns = matrix.tensor().size(1);
    if (columns == width) return {step + 1 == config_.steps ? matrix[tile] : nullptr, width};
    return {matrix[tile] + (config_.is_reversed ? config_.steps - 1 - step : step) * width, columns};
  }

  LstmCellTile<T> GetCellTile(RowRange storage, int64_t step) const {
    return {{storage.count, config_.cells},
            config_.activation,
            lstm_.bias.const_data_ptr<float>(),
            gates_[GetStoredRows(storage, step)],
            step > 0 ? states_[GetStoredRows(storage, step - 1)] : nullptr,
            states_[GetStoredRows(storage, step)]};
  }

  // Runs all steps for `tile` and writes its rows of `y`. `packed` is the result of PackKernel.
  void ForwardTile(RowRange tile, RowRange storage, const float* packed, const Matrix<T>& y) const {
    std::fill_n(gate_inputs_[GetStoredRows(storage, 0)], tile.count * gate_shape_.input_channels, T());
    for (int64_t step = 0; step < config_.steps; ++step) {
      const bool is_last = step + 1 == config_.steps;
      const RowRange current = GetStoredRows(storage, step);
      const RowRange next = is_last ? RowRange() : GetStoredRows(storage, step + 1);
      CopyRows<T>({tile.count, config_.input_channels}, GetStepSlice(x_, tile, step, config_.input_channels),
                  {gate_inputs_[current], gate_shape_.input_channels});
      Prefetcher prefetcher;
      gate_inputs_.Prefetch(next, prefetcher);
      gates_.Prefetch(next, prefetcher);
      states_.Prefetch(current, prefetcher);
      GetTileConvolutions<T>().convolve({gate_shape_, tile.count, gate_inputs_[current], packed}, nullptr,
                                        gates_[current], prefetcher);
      const StridedRows<T> out = GetStepSlice(y, tile, step, config_.cells);
      const StridedRows<T> output =
          is_last ? out
                  : StridedRows<T>{gate_inputs_[next] + config_.input_channels, gate_shape_.input_channels};
      GetLstmCellPasses<T>().forward(GetCellTile(storage, step), output);
      if (!is_last && config_.returns_sequence) CopyRows<T>({tile.count, config_.cells}, output, out);
    }
  }

  // Runs all steps of `tile` backward. Overwrites its rows of `gates_` with their gradients, adds to `dbias`,
  // and writes `dx` if that exists.
  void BackwardTile(RowRange tile, const ConvolutionShape& reversed, const float* packed, const Matrix<T>& dy,
                    const Matrix<T>& dx, float* dbias) const {
    T* dgate_inputs = GetThreadBuffer<T>(BufferId::kGradient, tile.count * gate_shape_.input_channels);
    auto* dstate = GetThreadBuffer<float>(BufferId::kOtherInput, tile.count * config_.cells);
    std::fill_n(dgate_inputs, tile.count * gate_shape_.input_channels, T());
    std::fill_n(dstate, tile.count * config_.cells, 0);
    for (int64_t step = config_.steps - 1; step >= 0; --step) {
      GetLstmCellPasses<T>().backward(GetCellTile(tile, step),
                                      {dgate_inputs + config_.input_channels, gate_shape_.input_channels},
                                      GetStepSlice(dy, tile, step, config_.cells), dstate, dbias);
      if (step == 0 && !dx.exists()) return;
      Prefetcher prefetcher;
      if (step > 0) gates_.Prefetch(GetStoredRows(tile, step - 1), prefetcher);
      if (step > 1) states_.Prefetch(GetStoredRows(tile, step - 2), prefetcher);
      GetTileConvolutions<T>().convolve({reversed, tile.count, gates_[GetStoredRows(tile, step)], packed},
                                        nullptr, dgate_inputs, prefetcher);
      if (dx.exists())
        CopyRows<T>({tile.count, config_.input_channels}, {dgate_inputs, gate_shape_.input_channels},
                    GetStepSlice(dx, tile, step, config_.input_channels));
    }
  }

  const Lstm lstm_;
  const LstmConfig config_;
  // The matrix product of one step, as a convolution with one position.
  const ConvolutionShape gate_shape_;
  const int64_t row_count_;
  const bool training_;
  Tiling tiling_;
  const Matrix<T> x_;
  // These three have a row for each step of each sample. A row of `gate_inputs_` is the step's input,
  // followed by the previous step's output.
  Matrix<T> gate_inputs_;
  Matrix<T> gates_;
  Matrix<float> states_;
};

}  // namespace

at::Tensor ApplyLstm(const at::Tensor& x, const Lstm& lstm, const ForwardOptions& options) {
  TORCH_CHECK(x.size(1) == lstm.config.steps * lstm.config.input_channels);
  TORCH_CHECK(x.scalar_type() == at::kFloat ||
              (lstm.config.input_channels % 2 == 0 && lstm.config.cells % 2 == 0));
  const at::Tensor input = x.contiguous();
  return DispatchElementType(x, [&]<class T>(T) {
    auto layer = std::make_unique<CpuLstm<T>>(input, lstm, options.training);
    return options.training ? ApplyWithAutograd(std::move(layer), {input, lstm.kernel, lstm.bias})
                            : layer->Forward();
  });
}

}  // namespace discern::cpu
