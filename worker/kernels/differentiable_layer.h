#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <vector>

#include "hwy/base.h"

namespace discern {

// A fused layer's forward and backward pass over one batch. It computes its own gradients, and autograd sees
// it as one operation.
class DifferentiableLayer {
 public:
  virtual ~DifferentiableLayer() = default;

  virtual at::Tensor Forward() = 0;
  // Must be called at most once, after Forward. `dy` is the contiguous gradient of the output. Returns a
  // gradient for each input, in the order of ApplyWithAutograd's `inputs`. The first may be undefined unless
  // `needs_input_gradient`.
  virtual std::vector<at::Tensor> Backward(const at::Tensor& dy, bool needs_input_gradient) = 0;
};

// Returns layer->Forward(), recorded in autograd's graph as a function of `inputs`. A second backward pass
// through it throws.
at::Tensor ApplyWithAutograd(std::unique_ptr<DifferentiableLayer> layer, at::TensorList inputs);

// Calls visit(T()), where T is float or hwy::bfloat16_t to match `x`. Throws if `x` has another type.
template <class Visit>
auto DispatchElementType(const at::Tensor& x, const Visit& visit) {
  if (x.scalar_type() == at::kBFloat16) return visit(hwy::bfloat16_t());
  TORCH_CHECK(x.scalar_type() == at::kFloat);
  return visit(float{});
}

}  // namespace discern
