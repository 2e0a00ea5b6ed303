#include "worker/kernels/gpu/launch.h"
#include "worker/kernels/gpu/layers.h"

namespace discern::gpu {

at::Tensor ApplyDropout(const at::Tensor& x, const ForwardOptions& options, int64_t layer_index,
                        double rate) {
  if (rate == 0 || options.dropout_seed == nullptr) return x;
  const at::Tensor mask = x.new_empty(x.sizes(), at::kBool);
  Launch(x.device(), x.numel(),
         DropoutMaskKernel{options.dropout_seed, layer_index, rate, mask.data_ptr<bool>()});
  return x.mul(mask).mul(Dropout{rate}.scale());
}

}  // namespace discern::gpu
