#include <ATen/ops/empty.h>

#include <numeric>

#include "worker/kernels/cpu/layers.h"
#include "worker/kernels/cpu/tile_passes.h"
#include "worker/kernels/cpu/tiling.h"
#include "worker/kernels/differentiable_layer.h"

namespace discern::cpu {
namespace {

// ApplyOutputLayer for one batch. Its inputs are x, the kernel and the bias.
template <class T>
class CpuOutputLayer : public DifferentiableLayer {
 public:
  CpuOutputLayer(const at::Tensor& x, at::Tensor kernel, const at::Tensor& bias)
      : x_(x),
        kernel_(std::move(kernel)),
        bias_(*bias.const_data_ptr<float>()),
        row_count_(x.size(0)),
        tiling_(row_count_) {}

  at::Tensor Forward() override {
    const at::Tensor out = at::empty({row_count_}, at::kFloat);
    tiling_.ParallelForTiles(row_count_, [&](int64_t /*partition*/, const std::vector<RowRange>& tiles) {
      for (const RowRange tile : tiles) {
        GetTilePasses<T>().project({tile.count, kernel_.numel()}, x_[tile], kernel_.const_data_ptr<float>(),
                                   bias_, out.data_ptr<float>() + tile.first);
      }
    });
    return out;
  }

  std::vector<at::Tensor> Backward(const at::Tensor& dy, bool /*needs_input_gradient*/) override {
    const auto* dout = dy.const_data_ptr<float>();
    const Matrix<T> dx(at::empty(x_.tensor().sizes(), x_.tensor().scalar_type()));
    const at::Tensor dkernel = tiling_.ParallelReduceTiles(
        row_count_, kernel_.sizes(),
        [&](int64_t /*partition*/, const std::vector<RowRange>& tiles, float* sum) {
          for (const RowRange tile : tiles) {
            GetTilePasses<T>().backpropagate_projection({tile.count, kernel_.numel()}, x_[tile],
                                                        kernel_.const_data_ptr<float>(), dout + tile.first,
                                                        dx[tile], sum);
          }
        });
    const at::Tensor dbias = at::empty({1}, at::kFloat);
    *dbias.data_ptr<float>() = static_cast<float>(std::reduce(dout, dout + row_count_, 0.0));
    return {dx.tensor(), dkernel, dbias};
  }

 private:
  const Matrix<T> x_;
  const at::Tensor kernel_;
  const float bias_;
  const int64_t row_count_;
  Tiling tiling_;
};

}  // namespace

at::Tensor ApplyOutputLayer(const at::Tensor& x, const at::Tensor& kernel, const at::Tensor& bias) {
  TORCH_CHECK(x.dim() == 2 && x.size(1) == kernel.numel() && kernel.is_contiguous());
  const at::Tensor input = x.contiguous();
  return DispatchElementType(x, [&]<class T>(T) {
    return ApplyWithAutograd(std::make_unique<CpuOutputLayer<T>>(input, kernel, bias), {input, kernel, bias});
  });
}

}  // namespace discern::cpu
