#include "worker/kernels/gpu/expansion_kernels.h"
#include "worker/kernels/gpu/gemm_convolution.h"
#include "worker/kernels/gpu/layers.h"

namespace discern::gpu {

at::Tensor ApplyExpansion(const at::Tensor& x, ExpansionConfig config, at::ScalarType type) {
  const at::Tensor input = x.contiguous();
  at::Tensor y = x.new_empty({x.size(0), config.count}, type);
  MapRows(x.device(), x.size(0), static_cast<int>(config.count),
          ExpansionKernel{input.const_data_ptr<double>(), config.fractions,
                          MakeTensorView(y, config.count, config.count).view});
  return y;
}

}  // namespace discern::gpu
